// X_eTaL's `gpu` extension: the native functions that its facade Gpu.xtl binds, and their values in the ABI.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <utility>

#include "abi.h"
#include "workbench.h"
#include "xir/interp/device.h"
#include "xir/ir/diagnostic.h"
#include "xirrt/convert.h"
#include "xirrt/file.h"
#include "xirrt/host_memory.h"

namespace xir {
namespace {

using Arguments = std::span<const abi::Value>;

thread_local Workbench workbench;

/// What the last call's result or fault points to.
thread_local struct Kept {
  std::string text;
  Array array;
  std::vector<size_t> shape;
  abi::ArrayView view;
} kept;

constexpr abi::Slice sliceOf(std::string_view text) {
  return {text.empty() ? nullptr : text.data(), text.size()};
}

/// The host refuses text that is not UTF-8, which a path or a driver's name need not be.
abi::Slice keep(std::string text) {
  for (size_t i = 0; i < text.size();
       i += std::max<size_t>(characterSize(std::string_view(text).substr(i)), 1))
    if (characterSize(std::string_view(text).substr(i)) == 0) text[i] = '?';
  return sliceOf(kept.text = std::move(text));
}

std::string textOf(const abi::Value& value) {
  if (value.tag == abi::Tag::Text)
    return {static_cast<const char*>(value.payload.text.data), value.payload.text.size};
  const abi::ArrayView* view = value.tag == abi::Tag::Array ? value.payload.array : nullptr;
  // An empty vector has no items to tell its type by.
  if (view && view->bytes.size == 0) return "";
  if (!view || view->item != abi::Item::Char || view->rank > 1) throw Error("the argument must be text");
  std::u32string characters(view->bytes.size / sizeof(char32_t), U'\0');
  std::memcpy(characters.data(), view->bytes.data, characters.size() * sizeof(char32_t));
  return std::filesystem::path(characters).string();
}

Array copyOf(Type type, abi::Slice bytes) {
  if (std::cmp_not_equal(bytes.size, type.bytes())) throw Error("an array's shape and its data disagree");
  Array array(std::move(type));
  std::copy_n(static_cast<const std::byte*>(bytes.data), bytes.size, array.bytes().begin());
  return array;
}

Array arrayOf(const abi::Value& value) {
  const auto single = [&](Scalar scalar) {
    return copyOf({scalar, {}}, {&value.payload, size_t(bytesOf(scalar))});
  };
  if (value.tag == abi::Tag::Bool) return single(Scalar::Bool);
  if (value.tag == abi::Tag::Int) return single(Scalar::I64);
  if (value.tag == abi::Tag::Float) return single(Scalar::F64);
  if (value.tag != abi::Tag::Array || value.payload.array->item == abi::Item::Char)
    throw Error("the argument must be numbers");
  const auto [item, rank, shape, bytes] = *value.payload.array;
  const Scalar scalar = item == abi::Item::Bool  ? Scalar::Bool
                        : item == abi::Item::Int ? Scalar::I64
                                                 : Scalar::F64;
  return copyOf({scalar, {shape, shape + rank}}, bytes);
}

int64_t wholeOf(const abi::Value& value) {
  const Array array = arrayOf(value);
  if (array.type().count() != 1) throw Error("the argument must be one number");
  return xirrt::convertItems(array, Scalar::I64, "the argument must be whole").items<int64_t>()[0];
}

abi::Value valueOf(int64_t whole) { return {.tag = abi::Tag::Int, .payload = {.whole = whole}}; }
abi::Value valueOf(std::string text) {
  return {.tag = abi::Tag::Text, .payload = {.text = keep(std::move(text))}};
}

abi::Value valueOf(const Array& array) {
  const Type& type = array.type();
  if (type.shape.size() > abi::kMostAxes || type.count() > abi::kMostItems)
    throw Error(fmt::format("the output is {}, but X_eTaL takes at most 9 axes and 64 Mi items", type.str()));
  const bool real = isFloat(type.scalar), truth = type.scalar == Scalar::Bool;
  kept.array = truth ? array : xirrt::convertItems(array, real ? Scalar::F64 : Scalar::I64, "");
  const abi::Slice bytes = sliceOf(xirrt::asChars(kept.array.bytes()));
  if (type.shape.empty()) {
    abi::Value value{.tag = truth ? abi::Tag::Bool : real ? abi::Tag::Float : abi::Tag::Int};
    std::memcpy(&value.payload.whole, bytes.data, bytes.size);
    return value;
  }
  kept.shape.assign(type.shape.begin(), type.shape.end());
  kept.view = {truth  ? abi::Item::Bool
               : real ? abi::Item::Float
                      : abi::Item::Int,
               static_cast<uint32_t>(kept.shape.size()), kept.shape.data(), bytes};
  return {.tag = abi::Tag::Array, .payload = {.array = &kept.view}};
}

std::string devices(Arguments) {
  std::vector<std::string> lines;
  for (const xirrt::Device& device : xirrt::openClDevices())
    lines.push_back(fmt::format("{}  {} ({})", device.id, device.name, device.details));
  return lines.empty() ? "no OpenCL device found" : fmt::to_string(fmt::join(lines, "\n"));
}

int64_t load(Arguments given) { return workbench.load(textOf(given[0])); }
int64_t lower(Arguments given) { return workbench.lower(textOf(given[0]), textOf(given[1])); }

int64_t bind(Arguments given) {
  workbench.bind(wholeOf(given[0]), arrayOf(given[1]));
  return wholeOf(given[0]);
}

int64_t bindFile(Arguments given) {
  workbench.bindFile(wholeOf(given[0]), textOf(given[1]));
  return wholeOf(given[0]);
}

int64_t schedule(Arguments given) {
  workbench.schedule(textOf(given[0]));
  return 0;
}

int64_t run(Arguments given) { return workbench.run(wholeOf(given[0]), true); }
int64_t rerun(Arguments given) { return workbench.run(wholeOf(given[0]), false); }
Array output(Arguments given) { return workbench.output(wholeOf(given[0])); }
std::string explain(Arguments) { return workbench.plan(); }
std::string kernel(Arguments) { return workbench.kernels(); }

template <auto& Body, uint32_t Arity, abi::Code Usual>
abi::Code invoke(const abi::Value* arguments, size_t count, abi::Value* result, abi::Fault* fault) noexcept {
  const auto fail = [&](abi::Code code, abi::Slice message) { return (*fault = {code, 0, message}).code; };
  try {
    // A function of no arguments ignores any that it is given.
    if (Arity > 0 && count != Arity)
      return fail(abi::Code::InvalidArgument, sliceOf("wrong number of arguments"));
    *result = valueOf(Body({arguments, count}));
    return abi::Code::Ok;
  } catch (const Error& error) {
    return fail(Usual, keep(error.what()));
  } catch (const std::bad_alloc& error) {
    return fail(abi::Code::Failure, keep(xirrt::messageOf(error)));
  } catch (const std::exception& error) {
    return fail(abi::Code::Panic, keep(error.what()));
  }
}

template <auto& Body, uint32_t Arity, abi::Code Usual = abi::Code::InvalidArgument>
constexpr abi::Function entry(std::string_view name, std::string_view signature, std::string_view summary) {
  return {sliceOf(name), Arity, 0, sliceOf(signature), sliceOf(summary), invoke<Body, Arity, Usual>};
}

constexpr abi::Code kFailure = abi::Code::Failure;

constexpr std::array kFunctions = {
    entry<devices, 0, kFailure>("devices", "Unit -> Char", "A line for each OpenCL device."),
    entry<load, 1>("load", "Char -> Int", "Takes XIR text, and counts its inputs."),
    entry<lower, 2>("lower", "Char -> Char -> Int",
                    "Takes a function's text and FILE|KINDS, and counts its inputs."),
    entry<bind, 2>("bind", "Num a => Int -> a -> Int", "Gives an input an array."),
    entry<bindFile, 2>("bind_file", "Int -> Char -> Int", "Gives an input the array in a file."),
    entry<schedule, 1>("schedule", "Char -> Int", "Takes the TOML under which later runs are compiled."),
    entry<run, 1, kFailure>("run", "Int -> Int",
                            "Runs on that device, or interprets for -1, and counts the outputs."),
    entry<rerun, 1, kFailure>("rerun", "Int -> Int", "As run, but uploads only what has been bound since."),
    entry<output, 1>("output", "Num a => Int -> a", "One of the last run's outputs."),
    entry<explain, 0>("explain", "Unit -> Char", "The kernels of the last run, and why."),
    entry<kernel, 0>("kernel", "Unit -> Char", "The code of the last run's kernels."),
};

}  // namespace
}  // namespace xir

extern "C" const xir::abi::Extension* xetal_extension_v1() {  // NOLINT(readability-identifier-naming)
  static constexpr xir::abi::Extension kExtension{.name = xir::sliceOf("gpu"),
                                                  .version = xir::sliceOf(XIR_VERSION),
                                                  .functions = xir::kFunctions.data(),
                                                  .functionCount = xir::kFunctions.size()};
  xirrt::addDevice(xir::interpreterDevice());
  return &kExtension;
}
