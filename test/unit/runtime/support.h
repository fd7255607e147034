// Arrays, scratch folders and bundles made by hand, so that the runtime is tested without the compiler.
#pragma once

#include <algorithm>
#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "xirrt/bundle.h"
#include "xirrt/file.h"
#include "xirrt/session.h"

namespace xirrt::test {

using Catch::Contains;
using Longs = std::vector<int64_t>;
using Doubles = std::vector<double>;

template <class T = double>
Array arrayOf(const Type& type, const std::vector<T>& items) {
  Array array(type);
  withType(type.scalar, [&]<class To>(To) {
    std::ranges::transform(items, array.items<To>().begin(), [](T item) { return static_cast<To>(item); });
  });
  return array;
}

inline Array longs(const Longs& items) { return arrayOf({Scalar::I64, {std::ssize(items)}}, items); }

template <class T>
std::vector<T> itemsOf(const Array& array) {
  return withType(array.type().scalar, [&]<class From>(From) {
    return std::vector<T>(array.items<From>().begin(), array.items<From>().end());
  });
}

template <class T>
std::string rawBytes(const std::vector<T>& items) {
  return std::string(asChars(std::as_bytes(std::span(items))));
}

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "xir test é XXXXXX") {
    REQUIRE(::mkdtemp(path_.data()));
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

  /// Gives the new file's path.
  std::string write(const std::string& name, std::string_view contents) const {
    writeFile(*this / name, contents);
    return *this / name;
  }

 private:
  std::string path_;
};

inline Argument counter(int depth) { return {Argument::Kind::Counter, depth}; }
inline Argument buffer(int index) { return {Argument::Kind::Buffer, index}; }

/// A bundle with one target, `cpu`, whose one module is `source`. The methods that make a buffer give its
/// number.
struct Maker {
  explicit Maker(const std::string& source) {
    bundle.files["cpu.cl"] = source;
    bundle.manifest.targets.push_back({.name = "cpu", .modules = {{.source = "cpu.cl"}}});
  }

  Target& target() { return bundle.manifest.targets.front(); }

  int add(const Buffer& made) {
    target().buffers.push_back(made);
    return static_cast<int>(target().buffers.size()) - 1;
  }
  int scratch(int64_t items) { return add({Buffer::Kind::Scratch, 8 * items}); }

  int input(const std::string& name, int64_t items) {
    bundle.manifest.inputs.push_back({name, {Scalar::I64, {items}}, Scalar::I64});
    return add({Buffer::Kind::Input, 8 * items, static_cast<int>(bundle.manifest.inputs.size()) - 1});
  }

  void output(int from, int64_t items) {
    bundle.manifest.outputs.push_back({"y", {Scalar::I64, {items}}, Scalar::I64});
    target().outputs.push_back(from);
  }

  /// `result` is a new buffer unless one is given.
  Carry carry(int initial, int64_t items, std::optional<int> result = {}) {
    return {initial,
            add({Buffer::Kind::Alias}),
            add({Buffer::Kind::Alias}),
            result ? *result : scratch(items),
            scratch(items),
            8 * items};
  }

  Step launch(const std::string& kernel, int64_t items, const std::vector<Argument>& arguments) {
    target().kernels.push_back({kernel});
    return {Launch{static_cast<int>(target().kernels.size()) - 1, items, arguments, "%y",
                   16.0 * static_cast<double>(items)}};
  }

  /// Goes through the zip file, as a real bundle does.
  std::shared_ptr<const Bundle> finish() const {
    return std::make_shared<Bundle>(decodeBundle(encodeBundle(bundle), "test.bundle"));
  }

  Session open(const LoadOptions& options = {.cacheFolder = ""}) const {
    return {finish(), findDevice("opencl:0"), options};
  }

  Bundle bundle;
};

/// y = x + k, for x of `items` items and k of one.
inline Maker adder(int64_t items = 3) {
  Maker maker(R"(kernel void add(global const long* x, global const long* k, global long* y) {
    y[get_global_id(0)] = x[get_global_id(0)] + k[0];
  })");
  const int x = maker.input("x", items), k = maker.input("k", 1), y = maker.scratch(items);
  maker.target().steps = {maker.launch("add", items, {buffer(x), buffer(k), buffer(y)})};
  maker.output(y, items);
  return maker;
}

/// Binds the inputs in order, runs, and gives the first output.
inline Longs call(Session& session, const std::vector<Longs>& inputs) {
  for (int i = 0; i < std::ssize(inputs); ++i) session.bind(i, longs(inputs[i]));
  session.run();
  return itemsOf<int64_t>(session.output(0));
}

}  // namespace xirrt::test
