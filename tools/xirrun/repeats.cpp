#include "repeats.h"

#include <fmt/format.h>

#include <algorithm>

#include "timing.h"
#include "xirrt/array_file.h"
#include "xirrt/ports.h"

namespace xirrun {
namespace {

using namespace xirrt;

std::vector<const std::string*> valuesOf(std::span<const Port> ports, std::span<const Assignment> bindings) {
  std::vector<const std::string*> values(ports.size());
  for (const auto& [key, value] : bindings) {
    const int input = findPort(ports, key, "input");
    if (values[input]) throw Error(fmt::format("input %{} is bound twice", ports[input].name));
    values[input] = &value;
  }
  return values;
}

}  // namespace

Repeats::Repeats(const Manifest& manifest, const Flags& flags)
    : manifest_(manifest), flags_(flags), values_(valuesOf(manifest.inputs, flags.bindings)) {
  std::vector<bool> changes(manifest.inputs.size());
  const auto changing = [&](const std::string& key) {
    const int input = findPort(manifest.inputs, key, "input");
    if (changes[input])
      throw Error(fmt::format("input %{} is named twice by --carry, --advance and --refresh",
                              manifest.inputs[input].name));
    changes[input] = true;
    return input;
  };
  for (const auto& [from, to] : flags.carries)
    links_.push_back({findPort(manifest.outputs, from, "output"), changing(to)});
  for (const auto& [key, step] : flags.advances) steps_.emplace_back(changing(key), step);
  for (const std::string& key : flags.refreshes) refreshed_.push_back(changing(key));
  for (int i = 0; i < std::ssize(values_); ++i) inputs_.push_back(read(i));
}

Array Repeats::read(int input) const {
  const Port& port = manifest_.inputs[input];
  if (values_[input]) return readBinding(*values_[input], port.type, port.name);
  throw Error(
      fmt::format("input {0}, %{1}, is {2} and is not bound; add --bind {1}=FILE or --bind {1}=1,2,...",
                  input + 1, port.name, port.type.str()));
}

std::jthread Repeats::readAhead() const {
  constexpr int64_t kLeastBytes = 64 << 20;
  constexpr size_t kPageBytes = 4096;
  std::vector<Array> large;
  std::ranges::copy_if(inputs_, std::back_inserter(large),
                       [](const Array& input) { return input.type().bytes() >= kLeastBytes; });
  if (large.empty()) return {};
  return std::jthread([large](const std::stop_token& stop) {
    for (const Array& input : large) {
      const std::span<const volatile std::byte> bytes = input.bytes();
      for (size_t at = 0; at < bytes.size() && !stop.stop_requested(); at += kPageBytes) [[maybe_unused]]
        const std::byte item = bytes[at];
    }
  });
}

void Repeats::prepare(Session& session) {
  for (const Link& link : links_) session.carry(link.output, link.input);
  for (const auto& [input, step] : steps_) session.advance(input, step);
  for (int i = 0; i < std::ssize(inputs_); ++i) bind(session, i);
}

// Repeats may go on for hours, so they must not depend on a file that has only been mapped.
void Repeats::bind(Session& session, int input) {
  if (flags_.repeat == 1) return session.bind(input, inputs_[input]);
  session.bind(input, inputs_[input], Binding::Copy);
  checkMappedFiles();
  if (!flags_.check) inputs_[input] = {};
}

void Repeats::run(Session& session, const std::function<void(int64_t)>& save) {
  const int64_t all = flags_.repeat;
  const bool changes = !links_.empty() || !steps_.empty() || !refreshed_.empty();
  const bool recall = flags_.check && changes;
  Pace pace(all);
  while (session.runs() < all) {
    const int64_t done = session.runs(), left = all - done;
    try {
      if (recall && done > 0 && left == 1) recallInputs(session);
      runSome(session,
              save || !refreshed_.empty() ? 1 : pace.next(done, recall && left > 1 ? left - 1 : left));
    } catch (const Error& fault) {
      if (!changes || all == 1) throw;
      throw Error(fmt::format("repeat {} of {}: {}", session.runs() + 1, all, fault.what()));
    }
    if (save) save(done);
    pace.show(session.runs());
  }
}

void Repeats::runSome(Session& session, int64_t times) {
  for (const int input : refreshed_) {
    if (session.runs() == 0) break;
    inputs_[input] = read(input);
    bind(session, input);
  }
  session.run(times);
}

/// Brings to the host what the coming repeat will read.
void Repeats::recallInputs(Session& session) {
  for (const Link& link : links_) inputs_[link.input] = session.output(link.output);
  for (const auto& [input, step] : steps_) {
    const Array& first = inputs_[input];
    const Array last(first.type());
    // This wraps only where the run is about to refuse.
    const uint64_t growth = static_cast<uint64_t>(step) * session.runs();
    withType(last.type().scalar, [&]<class T>(T) {
      last.items<T>()[0] = static_cast<T>(static_cast<uint64_t>(first.items<T>()[0]) + growth);
    });
    inputs_[input] = last;
  }
}

}  // namespace xirrun
