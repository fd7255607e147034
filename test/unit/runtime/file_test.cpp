#include <png.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>

#include "support.h"
#include "xirrt/image.h"

namespace xirrt::test {

namespace fs = std::filesystem;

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
  const FileBytes old = mapFile(path);
  writeFile(folder / "link", "new");
  CHECK(readFile(path) == "new");
  CHECK(old.view() == "old");
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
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
