// A file is written as a draft with no name, which vanishes with the process however that ends. Only a whole
// draft gets a name, for the moment that it takes to replace the old file.
#include <filesystem>
#include <optional>
#include <random>

#include "descriptor.h"
#include "xirrt/file.h"

namespace xirrt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftPrefix = ".xir-draft-";
constexpr const char* kOwnDescriptors = "/proc/self/fd";

/// Where a path leads.
struct Destination {
  fs::path file;                   ///< With no link at its end.
  std::optional<struct stat> old;  ///< Of the file, if it exists.
  std::optional<int> stream;       ///< One of the process's descriptors, as for `-` and `/dev/stdout`.

  /// Streams and devices cannot be.
  bool isReplaced() const { return !stream && (!old || S_ISREG(old->st_mode)); }
  fs::path folder() const { return file.has_parent_path() ? file.parent_path() : "."; }
};

/// Follows links one at a time, since the last may dangle, or stand for a descriptor whose file is not ours
/// to replace.
Destination destinationOf(const std::string& path, const Descriptor& faults) {
  if (path == "-") return {.stream = STDOUT_FILENO};
  Destination to{path};
  if (struct stat old{}; ::stat(path.c_str(), &old) == 0) {
    if (S_ISDIR(old.st_mode)) faults.fail(std::generic_category().message(EISDIR));
    to.old = old;
  } else {
    faults.require(errno == ENOENT && !path.empty());
  }
  for (std::error_code none; fs::is_symlink(to.file, none);) {
    if (fs::equivalent(to.folder(), kOwnDescriptors, none)) return {.stream = std::stoi(to.file.filename())};
    const fs::path next = fs::read_symlink(to.file, none);
    if (none) break;
    to.file = to.folder() / next;
  }
  // Renaming would get round the file's own permissions.
  if (to.old) faults.require(::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0);
  return to;
}

void fill(const Descriptor& file, const std::function<void(const Sink&)>& produce) {
  produce([&](std::string_view rest) {
    while (!rest.empty())
      rest.remove_prefix(
          file.transfer([&](int number) { return ::write(number, rest.data(), rest.size()); }));
  });
  // Some file systems report a full disk only when a descriptor is closed.
  file.require(::close(::fcntl(file.number(), F_DUPFD_CLOEXEC, 0)) == 0);
}

class Draft {
 public:
  /// Opens `file`.
  Draft(Descriptor& file, const Destination& to)
      : file_(file),
        to_(to),
        name_(to.folder() / fmt::format("{}{:x}-{:x}", kDraftPrefix, ::getpid(), std::random_device()())) {
    // Nobody may open it whom the old file kept out.
    const mode_t mode = to.old ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    const bool canLink = ::access(kOwnDescriptors, X_OK) == 0;
    const int unnamed = canLink ? ::open(to.folder().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1;
    // NFS, for one, has no files without names.
    file.take(unnamed >= 0 ? unnamed : ::open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    named_ = unnamed < 0;
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (named_) ::unlink(name_.c_str());
  }

  void publish() {
    if (to_.old) inherit(*to_.old);
    if (!named_ && !to_.old && link(to_.file)) return;
    file_.require(named_ || (named_ = link(name_)));
    file_.require(::rename(name_.c_str(), to_.file.c_str()) == 0);
    named_ = false;
  }

 private:
  /// As far as we may: only root can give a file away, and some file systems have no owners or modes.
  void inherit(const struct stat& old) const {
    const bool sameGroup = ::fchown(file_.number(), old.st_uid, old.st_gid) == 0 ||
                           ::fchown(file_.number(), static_cast<uid_t>(-1), old.st_gid) == 0;
    ::fchmod(file_.number(), old.st_mode & (sameGroup ? ACCESSPERMS : ACCESSPERMS & ~S_IRWXG));
  }

  bool link(const fs::path& name) const {
    const std::string self = fmt::format("{}/{}", kOwnDescriptors, file_.number());
    return ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  const Descriptor& file_;
  const Destination& to_;
  fs::path name_;
  bool named_ = false;
};

}  // namespace

void writeFile(const std::string& path, std::string_view contents) { writeFileParts(path, {contents}); }

void writeFileParts(const std::string& path, std::initializer_list<std::string_view> parts) {
  streamFile(path, [&](const Sink& sink) {
    for (const std::string_view part : parts) sink(part);
  });
}

void streamFile(const std::string& path, const std::function<void(const Sink&)>& produce) {
  Descriptor file(Descriptor::Use::Write, path);
  const Destination to = destinationOf(path, file);
  if (!to.isReplaced()) {
    to.stream ? file.share(*to.stream) : file.take(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return fill(file, produce);
  }
  Draft draft(file, to);
  fill(file, produce);
  draft.publish();
}

std::string checkWritable(const std::string& path) {
  Descriptor file(Descriptor::Use::Write, path);
  const Destination to = destinationOf(path, file);
  if (!to.isReplaced()) return "";
  const Draft draft(file, to);
  return fs::canonical(to.folder()) / to.file.filename();
}

bool isDraft(const std::string& path) { return fs::path(path).filename().string().starts_with(kDraftPrefix); }

}  // namespace xirrt
