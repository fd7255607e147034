#include "support.h"

namespace xirrt::test {
namespace {

/// Each kernel fails at the items of `x` that are not zero; `inLoop` only in the trip that the item gives.
constexpr const char* kChecks = R"(
uint wordOf(const long* key, uint i) { return (ulong)key[i / 2] >> (i % 2 ? 0 : 32); }

void fail(volatile global uint* status, const long* key) {
  for (uint i = 0; i < status[1]; ++i)
    if (wordOf(key, i) != status[2 + i]) return;
  atomic_min(status, wordOf(key, status[1]));
}

kernel void plain(global uint* status, global const long* x, global const long* site) {
  const long i = get_global_id(0), key[] = {site[0], i, x[i]};
  if (x[i] != 0) fail(status, key);
}

kernel void inLoop(global uint* status, global const long* x, long trip) {
  const long i = get_global_id(0), key[] = {1, trip, 2, i, 100 * trip + i};
  if (x[i] != 0 && x[i] == trip) fail(status, key);
})";

/// Site 0 checks input `before`; site 1 is a loop of `n` trips around site 2; site 3 checks input `after`.
/// The check of site 3 is launched first, as a compiler is free to have it.
Maker checker() {
  Maker maker(kChecks);
  maker.bundle.manifest.sites = {{Site::Kind::Check, 2, "index ", " is bad"},
                                 {Site::Kind::Region},
                                 {Site::Kind::Check, 2, "at ", ""},
                                 {Site::Kind::Check, 0, "guard {}"}};
  const int before = maker.input("before", 3), during = maker.input("during", 3),
            after = maker.input("after", 3);
  const int trips = maker.input("n", 1), status = maker.add({Buffer::Kind::Status});
  const auto plain = [&](int items, int site) {
    const std::string file = std::to_string(site);
    maker.bundle.files[file] = rawBytes(Longs{site});
    return maker.launch("plain", 3,
                        {buffer(status), buffer(items),
                         buffer(maker.add({.kind = Buffer::Kind::Constant, .bytes = 8, .file = file}))});
  };
  const Step body = maker.launch("inLoop", 3, {buffer(status), buffer(during), counter(0)});
  maker.target().steps = {plain(after, 3),
                          plain(before, 0),
                          {.loop = Loop{0, TripCount{trips}, maker.carry(trips, 0), {body}, {{1}}}}};
  maker.output(trips, 1);
  return maker;
}

const Longs kFine = {0, 0, 0};
constexpr int64_t kForEver = INT64_MAX;

}  // namespace

TEST_CASE("the failure with the least key is reported, and the session runs again") {
  Session session = checker().open();
  CHECK_THROWS_WITH(call(session, {kFine, kFine, {0, 1, 0}, {9}}), "guard {}");
  CHECK_THROWS_AS(session.output(0), Error);
  CHECK_THROWS_WITH(session.run(3), "guard {}");
  CHECK_THROWS_WITH(call(session, {kFine, {5, 3, 3}}), "at 301");
  CHECK_THROWS_WITH(call(session, {{0, 9, 2}}), "index 9 is bad");
  CHECK(call(session, {kFine, {9, 9, 9}, kFine}) == Longs{9});
}

TEST_CASE("a failure's value may be any 64 bits") {
  Session session = checker().open();
  for (const int64_t value : Longs{-1, INT64_MIN, INT64_MAX, UINT32_MAX, 1LL << 32})
    CHECK_THROWS_WITH(call(session, {{0, value, 1}, kFine, kFine, {0}}),
                      "index " + std::to_string(value) + " is bad");
}

TEST_CASE("a host loop stops once it cannot precede a known failure") {
  Session session = checker().open();
  CHECK_THROWS_WITH(call(session, {{7, 0, 0}, kFine, kFine, {kForEver}}), "index 7 is bad");
  CHECK_THROWS_WITH(call(session, {kFine, {0, 0, 5000}}), "at 500002");
}

TEST_CASE("a host loop runs on past a failure that comes after it") {
  Session session = checker().open();
  CHECK_THROWS_WITH(call(session, {kFine, {5000, 0, 0}, {1, 1, 1}, {5001}}), "at 500000");
}

TEST_CASE("a site that the manifest lacks is an error") {
  Maker maker = checker();
  maker.bundle.manifest.sites.pop_back();
  Session session = maker.open();
  CHECK_THROWS_WITH(call(session, {kFine, kFine, {1, 0, 0}, {0}}), Contains("the bundle does not describe"));
  CHECK(call(session, {kFine, kFine, kFine}) == Longs{0});
}

}  // namespace xirrt::test
