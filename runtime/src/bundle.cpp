#include "xirrt/bundle.h"

#include <fmt/format.h>
#include <zip.h>

#include <memory>
#include <set>
#include <tuple>

#include "manifest_json.h"
#include "xirrt/error.h"

namespace xirrt {
namespace {

constexpr const char* kManifestName = "manifest.json";

/// Noon on 1 January 1980, in MS-DOS form. Every entry bears it, so that the bytes do not depend on the
/// clock.
constexpr zip_uint16_t kEntryTime = 12 << 11, kEntryDate = 1 << 5 | 1;
constexpr zip_uint32_t kFastestDeflate = 1;

/// What is beyond these is stored as it is, which bounds what a small bundle can make a reader allocate. JSON
/// takes a hundred times its size once parsed.
constexpr size_t kMostDeflatedBytes = size_t{64} << 20, kMostDeflatedManifest = size_t{1} << 20;

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};
using Source = std::unique_ptr<zip_source_t, Releaser<zip_source_free>>;
using Archive = std::unique_ptr<zip_t, Releaser<zip_discard>>;
using Entry = std::unique_ptr<zip_file_t, Releaser<zip_fclose>>;

Source sourceOver(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr));
  if (!source) throw std::bad_alloc();
  return source;
}

Archive openArchive(const Source& source, int flags) {
  zip_error_t fault;
  zip_error_init(&fault);
  Archive archive(zip_open_from_source(source.get(), flags, &fault));
  const std::string cause = archive ? "" : zip_error_strerror(&fault);
  zip_error_fini(&fault);
  if (!archive) throw Error(cause);
  zip_source_keep(source.get());  // The archive has taken one reference.
  return archive;
}

void require(bool succeeded, const Archive& archive) {
  if (!succeeded) throw Error(zip_strerror(archive.get()));
}

/// The files of array items, which deflate slowly and badly.
std::set<std::string_view> itemFiles(const Manifest& manifest) {
  std::set<std::string_view> names;
  for (const FrozenInput& input : manifest.frozen) names.insert(input.file);
  for (const Target& target : manifest.targets)
    for (const Buffer& buffer : target.buffers) names.insert(buffer.file);
  return names;
}

void addEntry(const Archive& archive, const std::string& name, std::string_view contents, bool store) {
  const Source source = sourceOver(contents);
  const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
  require(index >= 0, archive);
  zip_source_keep(source.get());
  const zip_int32_t method = store ? ZIP_CM_STORE : ZIP_CM_DEFLATE;
  require(zip_set_file_compression(archive.get(), index, method, kFastestDeflate) == 0, archive);
  require(zip_file_set_dostime(archive.get(), index, kEntryTime, kEntryDate, 0) == 0, archive);
}

std::string contentsOf(const Source& source) {
  zip_stat_t status;
  if (zip_source_stat(source.get(), &status) == 0 && zip_source_open(source.get()) == 0) {
    std::string bytes(status.size, '\0');
    const bool whole = zip_source_read(source.get(), bytes.data(), bytes.size()) == std::ssize(bytes);
    if (zip_source_close(source.get()) == 0 && whole) return bytes;
  }
  throw Error(zip_error_strerror(zip_source_error(source.get())));
}

std::string readEntry(const Archive& archive, const zip_stat_t& status) {
  const auto fail = [&](std::string_view cause) { throw Error(fmt::format("{}: {}", status.name, cause)); };
  const Entry entry(zip_fopen_index(archive.get(), status.index, 0));
  if (!entry) fail(zip_strerror(archive.get()));
  // Asking for a byte too many reaches the end, where the checksum is compared.
  std::string contents(status.size + 1, '\0');
  const zip_int64_t count = zip_fread(entry.get(), contents.data(), contents.size());
  if (count < 0 || zip_fread(entry.get(), &contents.back(), 1) < 0) fail(zip_file_strerror(entry.get()));
  contents.pop_back();
  if (count != std::ssize(contents)) fail("its size is not as recorded");
  return contents;
}

/// Entries may overlap or lie about their sizes, so all are added up before any is read.
std::vector<zip_stat_t> listEntries(const Archive& archive, size_t archiveBytes) {
  std::vector<zip_stat_t> entries(zip_get_num_entries(archive.get(), 0));
  size_t room = archiveBytes + kMostDeflatedBytes;
  for (size_t index = 0; index < entries.size(); ++index) {
    zip_stat_t& status = entries[index];
    require(zip_stat_index(archive.get(), index, 0, &status) == 0, archive);
    const bool isManifest = std::string_view(status.name) == kManifestName;
    if (status.size > room || (isManifest && status.size > archiveBytes + kMostDeflatedManifest))
      throw Error(fmt::format("{}: too much is compressed; store large files as they are, as `zip -0` does",
                              status.name));
    room -= status.size;
  }
  return entries;
}

std::map<std::string, std::string> readEntries(std::string_view bytes) {
  if (!bytes.starts_with("PK")) throw Error("it is not a zip file; xirc makes a bundle from a program");
  const Archive archive = openArchive(sourceOver(bytes), ZIP_RDONLY);
  std::map<std::string, std::string> files;
  for (const zip_stat_t& status : listEntries(archive, bytes.size())) {
    if (!files.emplace(status.name, readEntry(archive, status)).second)
      throw Error(fmt::format("it holds {} twice", status.name));
  }
  return files;
}

}  // namespace

std::string encodeBundle(const Bundle& bundle) {
  const Source source = sourceOver({});
  Archive archive = openArchive(source, ZIP_TRUNCATE);
  const std::string manifest = encodeManifest(bundle.manifest);
  addEntry(archive, kManifestName, manifest, manifest.size() > kMostDeflatedManifest);
  const std::set<std::string_view> items = itemFiles(bundle.manifest);
  size_t room = kMostDeflatedBytes - kMostDeflatedManifest;
  for (const auto& [name, contents] : bundle.files) {
    const bool store = items.contains(name) || contents.size() > room;
    if (!store) room -= contents.size();
    addEntry(archive, name, contents, store);
  }
  require(zip_close(archive.get()) == 0, archive);
  std::ignore = archive.release();  // Closing has freed it.
  return contentsOf(source);
}

Bundle decodeBundle(std::string_view bytes, const std::string& name) {
  try {
    Bundle bundle{.files = readEntries(bytes)};
    const auto manifest = bundle.files.extract(kManifestName);
    if (!manifest) throw Error(fmt::format("it holds no {}", kManifestName));
    bundle.manifest = decodeManifest(manifest.mapped());
    validateBundle(bundle);
    return bundle;
  } catch (const Error& fault) {
    throw Error(fmt::format("{}: not a usable bundle: {}", name, fault.what()));
  }
}

}  // namespace xirrt
