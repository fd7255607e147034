#include "binary_formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "xirrt/error.h"
#include "xirrt/file.h"

namespace xirrt {
namespace {

static_assert(std::endian::native == std::endian::little,
              "files, bundles and devices share the host's items");

/// By type byte, from 1.
constexpr std::array kXtaScalars = {Scalar::F32, Scalar::F64, Scalar::I64};
constexpr size_t kXtaMaxRank = 9, kXtaShapeOffset = 16;

std::string_view headerBytes(std::string_view file, size_t offset, size_t size, const std::string& path) {
  if (offset + size > file.size()) throw Error(fmt::format("{}: the file ends inside its header", path));
  return file.substr(offset, size);
}

uint64_t headerNumber(std::string_view file, size_t offset, size_t size, const std::string& path) {
  uint64_t number = 0;
  std::memcpy(&number, headerBytes(file, offset, size, path).data(), size);
  return number;
}

/// Reads the Python dictionary in a NumPy header.
class NpyDictionary {
 public:
  NpyDictionary(std::string_view text, const std::string& path) : text_(text), path_(path) {}

  void readType(Storage& storage) {
    seek("descr");
    if (rest_.starts_with('['))
      throw Error(fmt::format("{}: holds records; save one field as a plain array", path_));
    require(accept("'") || accept("\""));
    const std::string_view type = rest_.substr(0, rest_.find_first_of("'\""));
    constexpr std::array kKnown = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"};
    if (type.find_first_of("<>|=") != 0 || std::ranges::find(kKnown, type.substr(1)) == kKnown.end()) {
      throw Error(fmt::format("{}: holds NumPy's type '{}'; save it as bool, integers, float32 or float64",
                              path_, type.substr(0, 20)));
    }
    storage.bigEndian = type[0] == '>';
    storage.kind = type[1];
    storage.itemBytes = type[2] - '0';
  }

  bool columnOrder() {
    seek("fortran_order");
    if (accept("True")) return true;
    require(accept("False"));
    return false;
  }

  Shape shape() {
    constexpr size_t kNumPyMaxRank = 64;
    seek("shape");
    require(accept("("));
    Shape shape;
    while (!accept(")")) {
      const auto [end, fault] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      require(fault == std::errc() && shape.back() >= 0 && shape.size() <= kNumPyMaxRank);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's long integers.
      require(accept(",") || rest_.starts_with(')'));
    }
    return shape;
  }

 private:
  void require(bool holds) const {
    if (!holds) throw Error(fmt::format("{}: the NumPy header has no valid '{}'", path_, key_));
  }

  void seek(std::string_view key) {
    key_ = key;
    const size_t colon = text_.find(':', text_.find(key));
    require(colon != std::string_view::npos);
    rest_ = text_.substr(colon);
    accept(":");
  }

  bool accept(std::string_view token) {
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return found;
  }

  std::string_view text_, rest_, key_;
  const std::string& path_;
};

}  // namespace

Storage storageOf(const Type& type) {
  return {isFloat(type.scalar) ? 'f' : isInteger(type.scalar) ? 'i' : 'b', bytesOf(type.scalar), type.shape};
}

Storage parseNpyHeader(std::string_view file, const std::string& path) {
  const uint64_t version = headerNumber(file, kNpyMagic.size(), 1, path);
  if (version < 1 || version > 3)
    throw Error(fmt::format("{}: is version {} of NumPy's format; versions 1 to 3 are known", path, version));
  const size_t lengthOffset = kNpyMagic.size() + 2, lengthBytes = version == 1 ? 2 : 4;
  const size_t start = lengthOffset + lengthBytes,
               length = headerNumber(file, lengthOffset, lengthBytes, path);
  NpyDictionary dictionary(headerBytes(file, start, length, path), path);
  Storage storage{
      .shape = dictionary.shape(), .offset = start + length, .columnOrder = dictionary.columnOrder()};
  dictionary.readType(storage);
  return storage;
}

Storage parseXtaHeader(std::string_view file, const std::string& path) {
  const uint64_t code = headerNumber(file, 8, 1, path), rank = headerNumber(file, 9, 1, path);
  if (code < 1 || code > kXtaScalars.size())
    throw Error(fmt::format("{}: the type byte is {}, not 1 (f32), 2 (f64) or 3 (i64)", path, code));
  if (rank > kXtaMaxRank) throw Error(fmt::format("{}: the rank is {}, above {}", path, rank, kXtaMaxRank));
  if (headerNumber(file, 10, 6, path) != 0)
    throw Error(fmt::format("{}: the reserved bytes are not zero", path));
  Storage storage = storageOf({kXtaScalars[code - 1], {}});
  for (storage.offset = kXtaShapeOffset; storage.shape.size() < rank; storage.offset += 8)
    storage.shape.push_back(static_cast<int64_t>(headerNumber(file, storage.offset, 8, path)));
  return storage;
}

std::string npyHeader(const Type& type) {
  constexpr size_t kPrefix = kNpyMagic.size() + 4, kAlignment = 64;
  const Storage storage = storageOf(type);
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 storage.itemBytes == 1 ? '|' : '<', storage.kind, storage.itemBytes,
                                 fmt::join(type.shape, ", "), type.shape.size() == 1 ? "," : "");
  text.append(kAlignment - 1 - (kPrefix + text.size()) % kAlignment, ' ') += '\n';
  const std::string versionAndLength = {1, 0, static_cast<char>(text.size()),
                                        static_cast<char>(text.size() >> 8)};
  return fmt::format("{}{}{}", kNpyMagic, versionAndLength, text);
}

std::string xtaHeader(const Type& type, const std::string& path) {
  if (type.shape.size() > kXtaMaxRank)
    throw Error(
        fmt::format("{}: the format holds at most {} axes, not {}; use .npy", path, kXtaMaxRank, type.str()));
  std::string header(kXtaMagic);
  header += static_cast<char>(std::ranges::find(kXtaScalars, type.scalar) - kXtaScalars.begin() + 1);
  header += static_cast<char>(type.shape.size());
  header.resize(kXtaShapeOffset);
  return header.append(asChars(std::as_bytes(std::span(type.shape))));
}

}  // namespace xirrt
