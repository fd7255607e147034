// Queries on kernels, their text form and their verifier.
#include "xir/kernel/kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>

namespace xir {
namespace {

using Kind = Instr::Kind;

constexpr std::array<std::string_view, size_t(Kind::Break) + 1> kKindNames = {
    "literal", "group",     "lane",     "host_counter", "position", "negative",  "div",    "mod",   "within",
    "apply",   "component", "load",     "address",      "shuffle",  "neighbour", "any",    "first", "settled",
    "store",   "report",    "prefetch", "barrier",      "publish",  "copy",      "signal", "fetch", "receive",
    "commit",  "arrive",    "stagger",  "multiply",     "await",    "loop",      "if",     "break"};

class Printer {
 public:
  Printer(const Kernel& kernel, bool named)
      : kernel_(kernel), named_(named), numbers_(kernel.instrs.size()) {}

  std::string run() {
    fmt::format_to(out(), "kernel {} lanes {}", named_ ? kernel_.name : "", kernel_.lanes);
    text_ += named_ || kernel_.claims
                 ? fmt::format(" groups {}{}\n", kernel_.groups, kernel_.claims ? " claimed" : "")
                 : "\n";
    for (const Memory& memory : kernel_.memories) {
      static constexpr std::array kSpaces = {"global", "local", "private"};
      fmt::format_to(out(), "  {} {} {}[{}]\n", kSpaces[size_t(memory.space)], nameOf(memory.type),
                     name(memory), memory.size);
    }
    print(kernel_.body, 2);
    return std::move(text_);
  }

 private:
  std::back_insert_iterator<std::string> out() { return std::back_inserter(text_); }
  std::string name(const Memory& memory) const {
    return fmt::format("@{}{}", named_ ? memory.name + "." : "", memory.id);
  }
  std::string value(const Instr& instr) const {
    return instr.kind == Kind::Literal ? instr.number.str() : fmt::format("%{}", numbers_[instr.id]);
  }

  /// Printers choose their arithmetic by ranges, so a fingerprint holds those too.
  std::string variable(const Variable& v) const {
    return value(kernel_.instrs[v.id]) + (named_ ? "" : fmt::format("<{}", v.extent));
  }

  void print(const Block& block, int indent) {
    for (const Instr* instr : block) {
      numbers_[instr->id] = next_++;
      text_.append(indent, ' ');
      if (!instr->hasEffect() || instr->kind == Kind::Loop)
        fmt::format_to(out(), "{} {} = ", value(*instr), nameOf(instr->type));
      text_ += instr->kind == Kind::Apply ? nameOf(instr->op) : kKindNames[size_t(instr->kind)];
      if (instr->width > 1) fmt::format_to(out(), ".{}", instr->width);
      if (instr->memory) text_ += " " + name(*instr->memory);
      if (instr->memory || instr->index != 0) {
        fmt::format_to(out(), " [{}]",
                       toString(instr->index, [&](const Variable& v) { return variable(v); }));
      }
      for (const Instr* arg : instr->args) text_ += " " + value(*arg);
      const bool versioned = instr->kind == Kind::Load || instr->kind == Kind::Settled;
      if (!versioned && (instr->bound != 0 || instr->kind == Kind::Component))
        fmt::format_to(out(), " {}", instr->bound);
      if (const auto& product = instr->product; instr->kind == Kind::Multiply) {
        fmt::format_to(out(), " at {} {} {}{}", fmt::join(product->offsets, ","),
                       product->accumulates ? "onto" : "into", name(*product->sums),
                       product->plain ? " plainly" : "");
      }
      if (instr->pinned) text_ += " pinned";
      if (instr->mask) text_ += " where " + value(*instr->mask);
      text_ += '\n';
      print(instr->body, indent + 2);
    }
  }

  const Kernel& kernel_;
  bool named_;
  std::vector<int> numbers_;
  int next_ = 0;
  std::string text_;
};

void verifyBlock(Kernel& kernel, const Block& block, bool diverges, std::vector<bool>& visible) {
  for (const Instr* instr : block) {
    const auto require = [&](bool holds, std::string_view fault) {
      if (!holds)
        throw std::logic_error(
            fmt::format("kernel {}: {} {}", kernel.name, kKindNames[size_t(instr->kind)], fault));
    };
    kernel.forEachOperand(*instr, [&](const Instr* operand) {
      require(operand->kind == Kind::Literal || visible[operand->id], "uses a value out of its scope");
    });
    require(!diverges || !instr->isCollective(), "stands where lanes diverge");
    if (instr->memory && instr->kind != Kind::Prefetch) {
      require(instr->index.least() >= 0 && instr->index.greatest() + instr->width <= instr->memory->size,
              "can leave its memory");
    }
    visible[instr->id] = true;
    verifyBlock(kernel, instr->body, diverges || (instr->kind == Kind::If && instr->args[0]->varying),
                visible);
    for (const Instr* inner : instr->body) visible[inner->id] = inner->escapes;
  }
}

void sweep(Kernel& kernel, Block& block) {
  for (Instr*& instr : std::views::reverse(block)) {
    sweep(kernel, instr->body);
    const bool nests = instr->kind == Kind::Loop || instr->kind == Kind::If;
    if (nests ? instr->body.empty() : !instr->hasEffect() && instr->uses == 0) {
      instr = nullptr;
      continue;
    }
    kernel.forEachOperand(*instr, [](Instr* operand) { ++operand->uses; });
    if (instr->guard) ++instr->guard->uses;
  }
  std::erase(block, nullptr);
}

}  // namespace

void removeUnused(Kernel& kernel) {
  for (Instr& instr : kernel.instrs) instr.uses = 0;
  sweep(kernel, kernel.body);
}

Instr* Kernel::create(Instr instr) {
  instr.id = int(instrs.size());
  return &instrs.emplace_back(std::move(instr));
}

Memory* Kernel::declare(Memory memory) {
  memory.id = int(memories.size());
  return &memories.emplace_back(std::move(memory));
}

int64_t Kernel::localBytes() const {
  constexpr int64_t kAlignment = 16;
  int64_t bytes = 0;
  for (const Memory& memory : memories)
    bytes +=
        memory.space == Memory::Space::Local ? roundUp(memory.size * bytesOf(memory.type), kAlignment) : 0;
  return bytes;
}

std::vector<const Memory*> Kernel::parameters() const {
  std::vector<bool> used(memories.size());
  forEachInstr(body, [&](const Instr& instr) {
    if (instr.memory) used[instr.memory->id] = true;
  });
  std::vector<const Memory*> globals;
  for (const Memory& memory : memories) {
    if (memory.space == Memory::Space::Global && used[memory.id]) globals.push_back(&memory);
  }
  return globals;
}

std::vector<const Instr*> Kernel::hostCounters() const {
  std::vector<const Instr*> counters;
  std::ranges::copy_if(body, std::back_inserter(counters),
                       [](const Instr* instr) { return instr->kind == Kind::HostCounter; });
  return counters;
}

void forEachInstr(const Block& block, const std::function<void(Instr&)>& visit) {
  for (Instr* instr : block) {
    visit(*instr);
    forEachInstr(instr->body, visit);
  }
}

bool isNarrow(Index index) {
  int64_t reach = std::abs(index.constant());
  for (const auto& [atom, factor] : index.terms())
    reach = saturatingAdd(reach, saturatingMul(atom->greatest, std::abs(factor)));
  return reach < INT32_MAX;
}

std::string print(const Kernel& kernel) { return Printer(kernel, true).run(); }
std::string fingerprint(const Kernel& kernel) { return Printer(kernel, false).run(); }

void verify(Kernel& kernel) {
  std::vector<bool> visible(kernel.instrs.size());
  verifyBlock(kernel, kernel.body, false, visible);
}

}  // namespace xir
