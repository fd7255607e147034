#include "xirrt/array_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <type_traits>

#include "binary_formats.h"
#include "exact.h"
#include "text_reader.h"
#include "xirrt/convert.h"
#include "xirrt/error.h"
#include "xirrt/print.h"

namespace xirrt {
namespace {

bool isRaw(std::string_view extension) { return extension == ".bin" || extension == ".raw"; }

/// Room for any item in text, with its separator.
size_t mostStreamed(const Type& type) {
  constexpr size_t kItemBytes = 32;
  return kMostReadBytes + kItemBytes * std::min<size_t>(type.count(), SIZE_MAX / 2 / kItemBytes);
}

std::string describe(const Storage& storage) {
  const std::string scalar =
      storage.kind == 'b' ? "bool" : fmt::format("{}{}", storage.kind, storage.itemBytes * 8);
  return fmt::format("{} [{}]", scalar, fmt::join(storage.shape, " "));
}

/// Calls `f` with a zero of the C++ type that the file stores.
template <class F>
void withStoredType(const Storage& storage, F f) {
  if (storage.kind == 'f') return storage.itemBytes == 4 ? f(float{}) : f(double{});
  const bool isSigned = storage.kind == 'i';
  switch (storage.itemBytes) {
    case 1: return isSigned ? f(int8_t{}) : f(uint8_t{});
    case 2: return isSigned ? f(int16_t{}) : f(uint16_t{});
    case 4: return isSigned ? f(int32_t{}) : f(uint32_t{});
    default: return isSigned ? f(int64_t{}) : f(uint64_t{});
  }
}

/// Walks a file's items in row order.
class ItemCursor {
 public:
  ItemCursor(const std::byte* items, const Storage& storage) : item_(items), bigEndian_(storage.bigEndian) {
    int64_t stride = storage.itemBytes;
    for (const int64_t length : storage.columnOrder ? storage.shape : Shape{countOf(storage.shape)}) {
      axes_.insert(axes_.begin(), {length, stride});
      stride *= length;
    }
  }

  template <class T>
  T next() {
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), item_ + offset_, sizeof(T));
    if (bigEndian_) std::ranges::reverse(bytes);
    for (Axis& axis : axes_) {
      offset_ += axis.stride;
      if (++axis.position < axis.length) break;
      offset_ -= axis.stride * std::exchange(axis.position, 0);
    }
    return std::bit_cast<T>(bytes);
  }

 private:
  struct Axis {
    int64_t length, stride, position = 0;
  };
  const std::byte* item_;
  bool bigEndian_;
  int64_t offset_ = 0;
  std::vector<Axis> axes_;  ///< The last first.
};

bool usableInPlace(std::span<const std::byte> items, const Storage& storage, const Type& want) {
  const Storage native = storageOf(want);
  return storage.kind == native.kind && storage.itemBytes == native.itemBytes && !storage.bigEndian &&
         !storage.columnOrder && reinterpret_cast<uintptr_t>(items.data()) % native.itemBytes == 0 &&
         (want.scalar != Scalar::Bool ||
          std::ranges::all_of(items, [](std::byte b) { return b <= std::byte{1}; }));
}

Array readItems(const FileBytes& file, const Storage& storage, const std::string& path, const Type& want,
                const std::string& name) {
  const std::string mismatch =
      fmt::format("{}: holds {}, but input %{} is {}", path, describe(storage), name, want.str());
  if (storage.shape != want.shape) throw Error(mismatch);
  const std::span items(file.data.get() + storage.offset, file.size - storage.offset);
  if (items.size() % storage.itemBytes != 0 ||
      std::cmp_not_equal(items.size() / storage.itemBytes, want.count())) {
    throw Error(fmt::format("{}: has {} bytes of items, but {} for input %{} takes {}", path, items.size(),
                            describe(storage), name,
                            static_cast<uint64_t>(want.count()) * storage.itemBytes));
  }
  if (items.empty()) return Array(want);
  if (usableInPlace(items, storage, want)) return {want, {file.data, items.data()}};

  Array array(want);
  ItemCursor cursor(items.data(), storage);
  withStoredType(storage, [&]<class From>(From) {
    withType(want.scalar, [&]<class To>(To) {
      for (To& item : array.items<To>()) {
        const From stored = cursor.next<From>();
        if (convertItem(stored, item)) continue;
        throw Error(fmt::format("{}: {}", mismatch,
                                misfit(want, &item - array.items<To>().data(), fmt::to_string(stored))));
      }
    });
  });
  return array;
}

}  // namespace

Array readBinding(const std::string& value, const Type& want, const std::string& name) {
  // A list with a slip in it is still a list, unless a file has that name.
  const bool isList = isNumberList(value) || (beginsWithNumber(value) && ::access(value.c_str(), F_OK) != 0);
  if (isList) return parseTextArray(value, "", want, name);
  if (value.starts_with('[') && ::access(value.c_str(), F_OK) != 0)
    throw Error(fmt::format("input %{}: a list has no brackets; write it as 1,2,3, in row order", name));
  const std::string path = value.substr(value.starts_with('@') ? 1 : 0);
  return decodeArray(mapFile(path, mostStreamed(want)), path, want, name);
}

Array decodeArray(const FileBytes& file, const std::string& path, const Type& want, const std::string& name) {
  const std::string_view bytes = file.view();
  const std::string extension = extensionOf(path);
  if (bytes.starts_with(kNpyMagic)) return readItems(file, parseNpyHeader(bytes, path), path, want, name);
  if (bytes.starts_with(kXtaMagic)) return readItems(file, parseXtaHeader(bytes, path), path, want, name);
  if (isRaw(extension)) return readItems(file, storageOf(want), path, want, name);
  if (extension == ".npy" || extension == ".xta")
    throw Error(fmt::format("{}: does not begin as a {} file does", path, extension));
  return parseTextArray(bytes, path, want, name);
}

void writeArray(const std::string& path, const Array& array) {
  const std::string extension = extensionOf(path);
  if (extension == ".npy") return writeFileParts(path, {npyHeader(array.type()), asChars(array.bytes())});
  if (extension == ".xta") {
    const Array wide = isFloat(array.type().scalar) ? array : convertItems(array, Scalar::I64, path);
    return writeFileParts(path, {xtaHeader(wide.type(), path), asChars(wide.bytes())});
  }
  if (isRaw(extension)) return writeFile(path, asChars(array.bytes()));
  streamFile(path, [&](const Sink& sink) { (extension == ".csv" ? printCsv : printArray)(array, sink); });
}

}  // namespace xirrt
