#include <ctime>

#include "support.h"

namespace xirrt::test {
namespace {

const std::string kWeights(4096, 'w');

/// Uses every member of the manifest.
Maker fullBundle() {
  Maker maker = adder();
  Manifest& manifest = maker.bundle.manifest;
  maker.bundle.files["weights"] = kWeights;
  maker.bundle.files["empty"] = "";
  manifest.frozen = {{1, {Scalar::Bool, {4096}}, "weights"}};
  manifest.sites = {{Site::Kind::Region}, {Site::Kind::Check, 2, "\"é\"\n", ""}};
  maker.add({.kind = Buffer::Kind::Constant, .bytes = 4096, .file = "weights"});
  const Carry carry = maker.carry(0, 3);
  const Step body = maker.launch("step", 3, {buffer(carry.current), buffer(carry.next), counter(0)});
  maker.target().steps.push_back({.loop = Loop{0, TripCount{1, Scalar::I32, 2}, carry, {body}, {{0, 2}}}});
  return maker;
}

}  // namespace

TEST_CASE("a bundle reads back as it was written") {
  const Maker maker = fullBundle();
  const auto read = maker.finish();
  CHECK(read->files == maker.bundle.files);
  CHECK(read->manifest.sites[1].message == "\"é\"\n");
  CHECK(read->manifest.sites[1].afterValue == "");
  CHECK_FALSE(read->manifest.sites[0].afterValue);
  CHECK(read->manifest.targets[0].steps[1].loop.value().path[0].items == 2);
  CHECK(encodeBundle(*read) == encodeBundle(maker.bundle));
}

TEST_CASE("a bundle's bytes do not depend on the time zone, and its constants are stored as they are") {
  const auto encodeIn = [](const char* zone) {
    ::setenv("TZ", zone, 1);
    ::tzset();
    return encodeBundle(fullBundle().bundle);
  };
  CHECK(encodeIn("WEST+11") == encodeIn("EAST-13"));
  CHECK(encodeIn("UTC").find(kWeights) != std::string::npos);
}

TEST_CASE("damage to a bundle is refused or harmless") {
  const std::string whole = encodeBundle(adder().bundle);
  for (size_t i = 0; i < whole.size(); ++i) {
    CHECK_THROWS_AS(decodeBundle(whole.substr(0, i), "cut"), Error);
    std::string damaged = whole;
    damaged[i] = static_cast<char>(~damaged[i]);
    try {
      const bool same = encodeBundle(decodeBundle(damaged, "damaged")) == whole;
      CHECK(same);
    } catch (const Error& fault) {
      CHECK_THAT(fault.what(), Catch::StartsWith("damaged: not a usable bundle: "));
    }
  }
}

TEST_CASE("a stored constant is under its checksum") {
  std::string bytes = encodeBundle(fullBundle().bundle);
  bytes[bytes.find(kWeights)] = 'v';
  CHECK_THROWS_WITH(decodeBundle(bytes, "a"), "a: not a usable bundle: weights: CRC error");
}

TEST_CASE("what is too large to be compressed is stored, and reads back") {
  Maker maker = adder();
  maker.bundle.manifest.source.assign(2 << 20, 's');
  maker.bundle.files["large"].assign(65 << 20, 'l');
  const auto read = maker.finish();
  CHECK(read->manifest.source.size() == 2 << 20);
  CHECK(read->files.at("large").size() == 65 << 20);
}

TEST_CASE("a manifest must refer to things that suit") {
  Maker maker = fullBundle();
  Manifest& manifest = maker.bundle.manifest;
  Target& target = maker.target();
  Launch& launch = target.steps[0].launch.value();
  Loop& loop = target.steps[1].loop.value();
  const auto refused = [&](auto& member, std::remove_reference_t<decltype(member)> wrong,
                           const std::string& cause) {
    std::swap(member, wrong);
    CHECK_THROWS_WITH(maker.finish(), Contains(cause));
    std::swap(member, wrong);
  };
  refused(manifest.format, 2, "it has format 2, but this runtime reads format 1");
  refused(manifest.program, "none", "the file 'none' is missing");
  refused(manifest.inputs[0].type.shape, {1LL << 40, 1LL << 40}, "is impossible");
  refused(manifest.inputs[0].deviceScalar, Scalar::F32, "cannot be held as f32");
  refused(manifest.frozen[0].position, 3, "cannot have position 3");
  refused(manifest.frozen[0].file, "empty", "does not hold bool [4096]");
  refused(manifest.sites[1].numbers, 0, "cannot have 0 numbers");
  refused(target.kernels[0].module, 1, "target cpu: there is no module 1");
  refused(target.kernels[0].workGroup, 0, "impossible size");
  refused(target.buffers[0].bytes, 8, "cannot hold input %x");
  refused(target.buffers[0].input, -1, "there is no input -1");
  refused(target.buffers[3].bytes, 8, "cannot hold 'weights'");
  refused(target.outputs, {}, "it has 0 outputs, not 1");
  refused(target.outputs[0], 1, "buffer 1 cannot hold 24 bytes");
  refused(target.outputs[0], loop.carry.next, "outside its loop");
  refused(target.steps[0].launch, {}, "either a launch, a loop or a copy");
  refused(launch.kernel, 9, "there is no kernel 9");
  refused(launch.arguments[0], counter(0), "in no loop at depth 0");
  refused(launch.arguments[0].written, true, "kernel add cannot write buffer 0");
  refused(loop.path[0].site, 2, "there is no site 2");
  refused(loop.path[0].items, 0, "cannot have 0 items");
  refused(loop.dynamicTrips.value().count, 3, "cannot hold 12 bytes");
  refused(loop.carry.result, 0, "cannot write buffer 0");
  refused(loop.carry.next, loop.carry.current, "not a free alias");
}

TEST_CASE("loops nest only so deep") {
  Maker maker = adder();
  for (int depth = 0; depth < 100; ++depth)
    maker.target().steps = {{.loop = Loop{.carry = maker.carry(0, 3), .body = maker.target().steps}}};
  CHECK_THROWS_WITH(maker.finish(), Contains("nested too deeply"));
}

}  // namespace xirrt::test
