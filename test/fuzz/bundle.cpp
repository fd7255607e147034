// An input is a zip file, or else a manifest followed by the name and the contents of each file, which spares
// the search the checksums. A bundle that passes validation must run without touching memory that is not its
// own.
#include <algorithm>
#include <cstring>

#include "driver.h"
#include "fuzz.h"
#include "manifest_json.h"
#include "xir/interp/device.h"
#include "xirrt/host_memory.h"
#include "xirrt/session.h"

namespace {

using namespace xirrt;

constexpr int64_t kMostBytes = 1 << 16;

/// Keeps buffers on the heap, where the sanitizer guards them, and gives up on a long run.
class HeapDriver final : public Driver {
 public:
  explicit HeapDriver(const Target& target) : target_(target) {}

  const Target& target() const override { return target_; }
  bool onHost() const override { return false; }

  std::shared_ptr<void> allocate(const Block& block) override {
    if (block.bytes > kMostBytes) throw Error("too large");
    return {std::calloc(block.bytes, 1), std::free};
  }
  void write(const Block& to, std::span<const std::byte> bytes) override {
    std::memcpy(to.memory.get(), bytes.data(), bytes.size());
  }
  void read(const Block& from, std::span<std::byte> bytes) override {
    std::memcpy(bytes.data(), from.memory.get(), bytes.size());
  }
  void copy(const Block& from, const Block& to, const Copy& range) override {
    std::memmove(static_cast<char*>(to.memory.get()) + range.toOffset,
                 static_cast<char*>(from.memory.get()) + range.fromOffset, range.bytes);
  }

  void prepare(const Launch& launch) override { launches_.push_back(&launch); }

  /// Leaves a number in what it may write, which serves as a count of trips or as a failure.
  void launch(int number, std::span<const Given> arguments) override {
    const Launch& launch = *launches_.at(number);
    const auto word = static_cast<uint32_t>(launch.groups - 1);
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (launch.arguments.at(i).kind != Argument::Kind::Buffer) continue;
      const Block& block = *arguments[i].block;
      if (launch.arguments[i].written && block.bytes >= 4) std::memcpy(block.memory.get(), &word, 4);
    }
  }
  void finish() override {}
  std::vector<Timing> takeTimings() override {
    if (--waitsLeft_ < 0) throw Error("too long");
    return {};
  }

 private:
  const Target& target_;
  std::vector<const Launch*> launches_;
  int waitsLeft_ = 16;
};

Bundle unpacked(std::string_view input) {
  const std::vector<std::string> parts = fuzz::partsOf(input);
  Bundle bundle{decodeManifest(parts[0])};
  for (size_t i = 1; i + 1 < parts.size(); i += 2) bundle.files[parts[i]] = parts[i + 1];
  validateBundle(bundle);
  return bundle;
}

void run(const std::shared_ptr<const Bundle>& bundle, const Target& target) {
  const auto load = [&](const Bundle& loaded, const LoadOptions& options) {
    return makeExecutor(std::make_unique<HeapDriver>(target), {}, loaded, options);
  };
  Session session(bundle, {.id = "heap", .load = load});
  for (int i = 0; const Port& port : bundle->manifest.inputs) {
    if (port.type.bytes() > kMostBytes) return;
    const Array zeros(port.type);
    std::ranges::fill(zeros.bytes(), std::byte{});
    session.bind(i++, zeros);
  }
  session.run();
  session.outputs();
}

}  // namespace

void fuzz::attempt(std::string_view input) {
  const auto bundle = std::make_shared<const Bundle>(input.starts_with("PK") ? decodeBundle(input, "input")
                                                                             : unpacked(input));
  const Manifest& manifest = bundle->manifest;
  try {
    if (!manifest.program.empty()) const Session interpreted(bundle, xir::interpreterDevice());
  } catch (const OutOfMemory&) {
    // That too is a refusal with a message.
  }
  for (const Target& target : manifest.targets) run(bundle, target);
}
