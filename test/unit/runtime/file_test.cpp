#include <fcntl.h>
#include <png.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <thread>

#include "support.h"
#include "xirrt/image.h"

namespace xirrt::test {

namespace fs = std::filesystem;

constexpr size_t kMapped = 4 << 20;

TEST_CASE("a write that fails leaves the old file and nothing else") {
  const ScratchFolder folder;
  const std::string path = folder.write("kept", "old");
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny{100, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  std::string fault;
  ::setrlimit(RLIMIT_FSIZE, &tiny);
  try {
    writeFile(path, std::string(1000, 'x'));
  } catch (const Error& error) {
    fault = error.what();
  }
  ::setrlimit(RLIMIT_FSIZE, &usual);
  CHECK(fault == "cannot write " + path + ": File too large");
  CHECK(readFile(path) == "old");
  CHECK(std::distance(fs::directory_iterator(folder / ""), {}) == 1);
}

TEST_CASE("a write keeps a link, the file's permissions, and any mapping of the old contents") {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder / "link");
  fs::resize_file(path, kMapped);
  const FileBytes old = mapFile(path);
  writeFile(folder / "link", "new");
  CHECK(readFile(path) == "new");
  CHECK(old.view().starts_with("old"));
  CHECK_NOTHROW(checkMappedFiles());
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a writer that is killed leaves the old file, or none, and nothing else") {
  const int signal = GENERATE(SIGINT, SIGTERM, SIGKILL);
  const bool exists = GENERATE(false, true);
  const ScratchFolder folder;
  if (exists) folder.write("file", "old");
  const pid_t child = ::fork();
  if (child == 0) {
    std::signal(signal, SIG_DFL);
    streamFile(folder / "file", [&](const Sink& sink) {
      sink("half");
      std::raise(signal);
    });
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  REQUIRE((WIFSIGNALED(status) && WTERMSIG(status) == signal));
  CHECK(std::distance(fs::directory_iterator(folder / ""), {}) == (exists ? 1 : 0));
  if (exists) CHECK(readFile(folder / "file") == "old");
}

TEST_CASE("a write goes through a link that dangles, and not round a cycle") {
  const ScratchFolder folder;
  fs::create_symlink("absent", folder / "link");
  writeFile(folder / "link", "new");
  CHECK(readFile(folder / "absent") == "new");
  fs::create_symlink("cycle", folder / "cycle");
  CHECK_THROWS_WITH(writeFile(folder / "cycle", ""), Contains("Too many levels of symbolic links"));
}

TEST_CASE("a file that is read-only is not replaced") {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  fs::permissions(folder / "", fs::perms::all);
  fs::permissions(path, fs::perms::owner_read);
  const uid_t self = ::geteuid(), nobody = 65534;
  REQUIRE(::seteuid(self == 0 ? nobody : self) == 0);
  CHECK_THROWS_WITH(writeFile(path, "new"), Contains("Permission denied"));
  REQUIRE(::seteuid(self) == 0);
  CHECK(readFile(path) == "old");
}

TEST_CASE("a pipe that does not block still carries everything") {
  int ends[2];
  REQUIRE(::pipe2(ends, O_NONBLOCK) == 0);
  const std::string text(1 << 20, 'x');
  const std::jthread writer([&] {
    writeFile("/dev/fd/" + std::to_string(ends[1]), text);
    ::close(ends[1]);
  });
  CHECK(readFile("/dev/fd/" + std::to_string(ends[0])).size() == text.size());
  ::close(ends[0]);
}

TEST_CASE("a change to a mapped file is noticed, and a small file is not mapped") {
  const ScratchFolder folder;
  const FileBytes small = mapFile(folder.write("small", "old"));
  fs::resize_file(folder / "small", 0);
  CHECK(small.view() == "old");
  CHECK_NOTHROW(checkMappedFiles());
  FileBytes large = mapFile(folder.write("large", std::string(kMapped, 'x')));
  fs::last_write_time(folder / "large", fs::last_write_time(folder / "large") + std::chrono::seconds(1));
  CHECK_THROWS_WITH(checkMappedFiles(), Contains("large was changed while it was being read"));
  large = {};
  CHECK_NOTHROW(checkMappedFiles());
}

TEST_CASE("a file's fault names its path and cause") {
  const ScratchFolder folder;
  CHECK_THROWS_WITH(readFile(folder / "none"),
                    "cannot read " + folder / "none" + ": No such file or directory");
  CHECK_THROWS_WITH(mapFile(folder / ""), Contains("Is a directory"));
  CHECK_THROWS_WITH(writeFile(folder / "no/file", ""), Contains("cannot write " + folder / "no/file"));
}

TEST_CASE("a picture scales floats, clamps, and takes integers as levels") {
  const ScratchFolder folder;
  const auto levels = [&](const Array& array) {
    writeImage(folder / "a.png", array);
    png_image image{.version = PNG_IMAGE_VERSION};
    REQUIRE(png_image_begin_read_from_file(&image, (folder / "a.png").c_str()));
    CHECK(image.height == array.type().shape[0]);
    std::vector<png_byte> bytes(PNG_IMAGE_SIZE(image));
    REQUIRE(png_image_finish_read(&image, nullptr, bytes.data(), 0, nullptr));
    return Longs(bytes.begin(), bytes.end());
  };
  CHECK(levels(arrayOf({Scalar::F32, {2, 3}}, {0, 0.5, 1, -1, HUGE_VAL, std::nan("")})) ==
        Longs{0, 128, 255, 0, 255, 0});
  CHECK(levels(arrayOf({Scalar::I64, {1, 2, 3}}, {1, 2, 3, -4, 255, 256})) == Longs{1, 2, 3, 0, 255, 255});
  CHECK_THROWS_WITH(checkImageType("a.png", {Scalar::F32, {2, 2, 4}}), Contains("the output is f32 [2 2 4]"));
}

}  // namespace xirrt::test
