#include <utility>

#include "kernel_cache.h"
#include "opencl/driver.h"
#include "support.h"

namespace xirrt::test {

namespace fs = std::filesystem;

TEST_CASE("a cached kernel is used only for the same code, options, device and driver") {
  const ScratchFolder folder;
  Maker maker = adder();
  opencl::Hardware hardware = opencl::findHardware().at(0);
  const auto hits = [&] {
    const Device device{.load = [&](const Bundle& bundle, const LoadOptions& options) {
      return opencl::load(hardware, bundle, options);
    }};
    Session session(maker.finish(), device, {.cacheFolder = folder / "cache"});
    CHECK(call(session, {{1, 2, 3}, {1}}) == Longs{2, 3, 4});
    return session.report().cachedModules == 1;
  };
  REQUIRE_FALSE(hits());
  REQUIRE(hits());

  const fs::path entry = *fs::directory_iterator(folder / "cache/kernels");
  fs::resize_file(entry, fs::file_size(entry) / 2);
  CHECK_FALSE(hits());
  CHECK(hits());

  for (std::string* part :
       {&maker.bundle.files["cpu.cl"], &hardware.name, &hardware.driver, &hardware.versions}) {
    *part += ' ';
    CHECK_FALSE(hits());
  }
  if (std::exchange(hardware.roundsDivideAndSqrt, false)) CHECK_FALSE(hits());
}

TEST_CASE("a key tells where its parts end") {
  CHECK(KernelCache::keyOf({"ab", "c"}) != KernelCache::keyOf({"a", "bc"}));
}

TEST_CASE("a cache that others could reach into is not used") {
  const ScratchFolder folder;
  const std::string key = KernelCache::keyOf({"k"});
  KernelCache(folder / "cache").store(key, "binary");
  CHECK(KernelCache(folder / "cache").find(key) == "binary");
  CHECK(fs::status(folder / "cache/kernels").permissions() == fs::perms::owner_all);
  fs::permissions(folder / "cache/kernels", fs::perms::all);
  CHECK_FALSE(KernelCache(folder / "cache").find(key));
  fs::permissions(folder / "cache/kernels", fs::perms::owner_all);
  fs::permissions(folder / "cache", fs::perms::all);
  CHECK_FALSE(KernelCache(folder / "cache").find(key));
  fs::permissions(folder / "cache", fs::perms::all | fs::perms::sticky_bit);
  CHECK(KernelCache(folder / "cache").find(key));
  CHECK_FALSE(KernelCache(folder.write("file", "")).enabled());
}

TEST_CASE("storing drops the entries used longest ago and stale drafts, and no other file") {
  const ScratchFolder folder;
  const KernelCache cache(folder / "cache", 3500);
  const std::string other = folder.write("cache/kernels/notes.txt", std::string(5000, 'x'));
  const auto key = [](int age) { return KernelCache::keyOf({std::to_string(age)}); };
  for (const int age : {1, 2, 3}) {
    cache.store(key(age), std::string(1000, 'x'));
    fs::last_write_time(folder / ("cache/kernels/" + key(age) + ".xirkernel"),
                        fs::file_time_type::clock::now() - std::chrono::hours(age));
  }
  REQUIRE(cache.find(key(3)));
  const std::string stale = folder.write("cache/kernels/.xir-draft-1", ""),
                    fresh = folder.write("cache/kernels/.xir-draft-2", "");
  fs::last_write_time(stale, fs::file_time_type::clock::now() - std::chrono::hours(2));
  cache.store(key(0), std::string(1000, 'x'));
  CHECK(cache.find(key(0)));
  CHECK(cache.find(key(1)));
  CHECK_FALSE(cache.find(key(2)));
  CHECK(cache.find(key(3)));
  CHECK(fs::exists(other));
  CHECK(fs::exists(fresh));
  CHECK_FALSE(fs::exists(stale));
}

}  // namespace xirrt::test
