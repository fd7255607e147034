#include "xirrt/host_memory.h"

#include "support.h"

namespace xirrt::test {

TEST_CASE("free memory is the least that the machine and any enclosing control group allow") {
  const ScratchFolder root;
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
    root.write(path, text);
  };
  const auto mebibytes = [](int64_t count) { return std::to_string(count << 20) + '\n'; };
  const auto free = [&] { return (freeHostBytes(root / "") + kUncheckedBytes) >> 20; };
  CHECK(freeHostBytes(root / "") > int64_t{1} << 60);
  write("proc/meminfo",
        "MemTotal: 9000000 kB\nMemAvailable: 2048000 kB\nHugePages_Total: 0\nSwapFree: 1024 kB\n");
  CHECK(free() == 2001);

  SECTION("version 2") {
    write("proc/self/cgroup", "0::/jobs/one\n");
    write("sys/fs/cgroup/jobs/one/memory.max", "max\n");
    CHECK(free() == 2001);
    write("sys/fs/cgroup/jobs/memory.max", mebibytes(1000));
    write("sys/fs/cgroup/jobs/memory.current", mebibytes(900));
    write("sys/fs/cgroup/jobs/memory.stat",
          "anon 1\nactive_file " + mebibytes(100) + "inactive_file " + mebibytes(200));
    CHECK(free() == 400);
  }
  SECTION("version 1, in a container") {
    write("proc/self/cgroup", "5:cpu:/a\n4:memory:/docker/a\n0::/\n");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", mebibytes(500));
    write("sys/fs/cgroup/memory/memory.usage_in_bytes", mebibytes(300));
    write("sys/fs/cgroup/memory/memory.stat", "inactive_file 0\ntotal_inactive_file " + mebibytes(50));
    CHECK(free() == 250);
  }
}

TEST_CASE("an array that the host cannot hold is refused, with the bytes needed and free") {
  CHECK_THROWS_WITH(Array({Scalar::F64, {1LL << 47}}), Contains("an array needs 1125899906842624 bytes") &&
                                                           Contains("the host's free memory is"));
}

}  // namespace xirrt::test
