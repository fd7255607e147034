#include "wgsl_storage.h"

#include <fmt/format.h>

#include "wgsl_spelling.h"

namespace xir::wgsl {
namespace {

constexpr int kWordBytes = 4;

std::string joined(Scalar type, std::span<const std::string> parts, int width) {
  return parts.size() == 1 ? parts[0] : fmt::format("{}({})", typeName(type, width), fmt::join(parts, ", "));
}

std::string plus(const std::string& index, int offset) {
  return offset == 0 ? index : fmt::format("{} + {}", index, offset);
}

}  // namespace

Storage::Storage(std::string name, std::span<const Instr* const> accesses)
    : name_(std::move(name)), type_(accesses[0]->memory->type) {
  for (const Instr* access : accesses) {
    const Scalar type = access->memory->type;
    words_ |= type != type_ || bytesOf(type) != kWordBytes;
    atomic_ |= type == Scalar::Bool && access->kind == Instr::Kind::Store && access->width < kWordBytes;
    width_ = std::min(width_, access->width);
  }
}

std::string Storage::arrayType(int64_t items) const {
  const std::string element = !words_ ? typeName(type_, width_) : atomic_ ? "atomic<u32>" : "u32";
  if (items == 0) return fmt::format("array<{}>", element);
  return fmt::format("array<{}, {}>", element,
                     words_ ? ceilDiv(items * bytesOf(type_), kWordBytes) : ceilDiv(items, width_));
}

std::string Storage::elementAt(const Start& start, int divisor, int offset) const {
  return fmt::format("{}[{}]", name_, plus(start(divisor), offset));
}

std::string Storage::readWord(const std::string& index) const {
  return fmt::format(fmt::runtime(atomic_ ? "atomicLoad(&{}[{}])" : "{}[{}]"), name_, index);
}

std::string Storage::writeWord(const std::string& index, const std::string& word) const {
  return fmt::format(fmt::runtime(atomic_ ? "atomicStore(&{}[{}], {});" : "{}[{}] = {};"), name_, index,
                     word);
}

std::string Storage::readItem(Scalar type, const std::string& index) const {
  if (type == Scalar::Bool) {
    return fmt::format("((({} >> (u32({}) * 8u % 32u)) & 1u) != 0u)",
                       readWord(fmt::format("({}) >> 2u", index)), index);
  }
  if (type != Scalar::I64) return fmt::format("bitcast<{}>({})", typeName(type), readWord(index));
  const std::string low = fmt::format("({}) * 2", index);
  return fmt::format("xir_long({}, {})", readWord(low), readWord(plus(low, 1)));
}

std::string Storage::writeItem(Scalar type, const std::string& index, const std::string& item) const {
  if (type == Scalar::Bool) {
    return fmt::format(
        "{{ let at = u32({1}); let shift = at * 8u % 32u; atomicAnd(&{0}[at / 4u], ~(0xffu << shift)); "
        "atomicOr(&{0}[at / 4u], u32({2}) << shift); }}",
        name_, index, item);
  }
  if (type != Scalar::I64) return writeWord(index, fmt::format("bitcast<u32>({})", item));
  const std::string low = fmt::format("({}) * 2", index);
  return writeWord(low, "(" + item + ").x") + " " + writeWord(plus(low, 1), "(" + item + ").y");
}

std::string Storage::load(const Instr& access, const Start& start) const {
  const Scalar type = access.memory->type;
  std::vector<std::string> parts;
  for (int i = 0; i < access.width; i += words_ ? 1 : width_)
    parts.push_back(words_ ? readItem(type, plus(start(1), i)) : elementAt(start, width_, i / width_));
  return joined(type, parts, access.width);
}

std::string Storage::store(const Instr& access, const Start& start,
                           std::span<const std::string> items) const {
  const Scalar type = access.memory->type;
  if (type == Scalar::Bool && access.width == kWordBytes) {
    return writeWord(start(kWordBytes),
                     fmt::format("dot(vec4<u32>({}), vec4(1u, 0x100u, 0x10000u, 0x1000000u))",
                                 joined(type, items, kWordBytes)));
  }
  std::vector<std::string> statements;
  for (int i = 0; i < access.width; i += words_ ? 1 : width_) {
    statements.push_back(words_ ? writeItem(type, plus(start(1), i), items[i])
                                : fmt::format("{} = {};", elementAt(start, width_, i / width_),
                                              joined(type, items.subspan(i, width_), width_)));
  }
  return fmt::to_string(fmt::join(statements, " "));
}

}  // namespace xir::wgsl
