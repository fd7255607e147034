// The statements of a kernel, in WGSL.
#include "xir/emit/wgsl.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "wgsl_spelling.h"
#include "wgsl_storage.h"
#include "writer.h"
#include "xirrt/manifest.h"

namespace xir {
namespace {

using namespace wgsl;
using Kind = Instr::Kind;
using Space = Memory::Space;

static_assert(xirrt::kStatusBinding == 100 && xirrt::kTripsBinding == 101 && xirrt::kTripsBytes == 32 * 16,
              "helpers.wgsl declares these");

std::string spellLong(int64_t value) { return spell(Number::of(Scalar::I64, value)); }
bool fitsWord(Index index) { return index.least() > INT32_MIN && index.greatest() < INT32_MAX; }

std::string nameOfKeyFunction(Kind kind, size_t numbers) {
  return fmt::format("xir_{}{}", kind == Kind::Report ? "report" : "settled", numbers);
}

class WgslPrinter final : KernelWriter {
 public:
  WgslPrinter(const Kernel& kernel, std::string& text, Setting setting = {})
      : KernelWriter(kernel, text), setting_(setting) {}

  void run(const Dispatch& dispatch) {
    line("\n// {}", kernel_.comment);
    declareShared(dispatch);
    line("@compute @workgroup_size({})", kernel_.lanes);
    line("fn {}(@builtin(workgroup_id) place: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>,",
         kernel_.name);
    line("    @builtin(local_invocation_index) lane: u32) {{");
    ++indent_;
    line("xir_zero = groups.z - 1u;");
    line("let group = i32(place.x{});", dispatch.rows > 1 ? " + place.y * groups.x" : "");
    if (dispatch.rows > 1) line("if (u32(group) >= {}u) {{ return; }}", kernel_.groups);
    printBody(0);
    if (dispatch.watchesLoops)
      line("if (xir_loops_were_cut()) {{ {}({}); }}", nameOfKeyFunction(Kind::Report, 1),
           spellLong(kCutLoopSite));
    text_ += "}\n";
  }

  /// Prints the code of a Routine.
  void runAsFunction(const std::string& name, size_t parameters) {
    std::vector<std::string> declared;
    for (size_t i = 0; i < parameters; ++i) declared.push_back(nameOf(kernel_.memories[i]) + ": f32");
    line("\nfn {}({}) -> f32 {{", name, fmt::join(declared, ", "));
    ++indent_;
    printBody(parameters);
    line("return {};\n}}", nameOf(kernel_.memories.back()));
  }

 private:
  /// Bindings and the work-group's memories stand outside the function, under its number.
  void declareShared(const Dispatch& dispatch) {
    std::map<const Memory*, std::vector<const Instr*>> accesses;
    forEachInstr(kernel_.body, [&](const Instr& instr) { accesses[instr.memory].push_back(&instr); });
    const auto declare = [&](std::span<const Memory* const> memories) -> const Storage& {
      std::vector<const Instr*> all;
      for (const Memory* memory : memories)
        all.insert(all.end(), accesses[memory].begin(), accesses[memory].end());
      const Storage storage(kernel_.name.substr(0, kernel_.name.find('_') + 1) + nameOf(*memories[0]), all);
      for (const Memory* memory : memories) storages_.emplace(memory, storage);
      return storages_.at(memories[0]);
    };
    for (size_t i = 0; i < dispatch.bindings.size(); ++i) {
      const Storage& storage = declare(dispatch.bindings[i].memories);
      line("@group(0) @binding({}) var<storage, {}> {}: {};", i,
           dispatch.bindings[i].written ? "read_write" : "read", storage.name(), storage.arrayType());
    }
    for (const Memory& memory : kernel_.memories) {
      if (memory.space != Space::Local || !accesses.contains(&memory)) continue;
      const Storage& storage = declare(std::array{&memory});
      line("var<workgroup> {}: {};", storage.name(), storage.arrayType(memory.size));
    }
  }

  void printBody(size_t parameters) {
    for (const Memory& memory : kernel_.memories) {
      if (memory.space != Space::Private || size_t(memory.id) < parameters) continue;
      const std::string item = typeName(memory.type);
      line("var {}: {};", nameOf(memory),
           isVariable(memory) ? item : fmt::format("array<{}, {}>", item, memory.size));
    }
    print(kernel_.body);
  }

  std::string operand(const Instr* value) const {
    return value->kind == Kind::Literal ? spell(value->number) : values_[value->id];
  }

  std::vector<std::string> operands(const Instr& instr) const {
    std::vector<std::string> texts(instr.args.size());
    std::ranges::transform(instr.args, texts.begin(), [&](const Instr* arg) { return operand(arg); });
    return texts;
  }

  /// The low word of `index` over `divisor`. WGSL's integers wrap, so partial sums need not fit.
  std::string sum(Index index, int divisor = 1) const {
    std::vector<std::pair<std::string, int64_t>> terms;
    for (const Term& term : index.terms()) {
      const Instr* value = instrOf(term);
      terms.emplace_back(converted(operand(value), value->type, Scalar::I32), term.factor / divisor);
    }
    return sumOf(terms, index.constant() / divisor, [](int64_t size) {
      return size <= INT32_MAX ? fmt::to_string(size) : spell(Number::of(Scalar::I32, int32_t(size)));
    });
  }

  std::string longSum(Index index) const {
    std::string text = index.constant() == 0 && !index.isConstant() ? "" : spellLong(index.constant());
    for (const Term& term : index.terms()) {
      std::string item = converted(operand(instrOf(term)), instrOf(term)->type, Scalar::I64);
      if (term.factor != 1) item = fmt::format("xir_long_mul({}, {})", item, spellLong(term.factor));
      text = text.empty() ? item : fmt::format("xir_long_add({}, {})", text, item);
    }
    return text;
  }

  std::string indexValue(const Instr& instr) const {
    if (!fitsWord(instr.index) || instr.bound >= INT32_MAX) return longIndexValue(instr);
    const std::string text = sum(instr.index);
    if (instr.kind == Kind::Negative) return fmt::format("({} < 0)", text);
    const char* form = instr.kind == Kind::Position   ? "({0})"
                       : instr.kind == Kind::Within   ? "i32(min(u32({0}), {2}u))"
                       : instr.kind == Kind::Quotient ? "i32(u32({0}) / {1}u)"
                                                      : "i32(u32({0}) % {1}u)";
    return converted(fmt::format(fmt::runtime(form), text, instr.bound, instr.bound - 1), Scalar::I32,
                     instr.type);
  }

  std::string longIndexValue(const Instr& instr) const {
    const std::string text = longSum(instr.index);
    if (instr.kind == Kind::Negative) return fmt::format("(i32(({}).y) < 0)", text);
    const bool masks = instr.bound == powerOfTwoBelow(instr.bound);
    const char* form = instr.kind == Kind::Position   ? "{0}"
                       : instr.kind == Kind::Within   ? "xir_long_within({0}, {2})"
                       : instr.kind == Kind::Quotient ? "xir_long_divide({0}, {1}).xy"
                       : masks                        ? "({0} & {2})"
                                                      : "xir_long_divide({0}, {1}).zw";
    return converted(
        fmt::format(fmt::runtime(form), text, spellLong(instr.bound), spellLong(instr.bound - 1)),
        Scalar::I64, instr.type);
  }

  std::string privatePlace(const Instr& instr) const {
    const Memory& memory = *instr.memory;
    return isVariable(memory) ? nameOf(memory) : fmt::format("{}[{}]", nameOf(memory), sum(instr.index));
  }
  Storage::Start startOf(const Instr& instr) const {
    return [this, &instr](int divisor) { return sum(instr.index, divisor); };
  }

  std::string withKey(const Instr& instr) const {
    return fmt::format("{}({})", nameOfKeyFunction(instr.kind, instr.args.size()),
                       fmt::join(operands(instr), ", "));
  }

  std::string expression(const Instr& instr) const {
    switch (instr.kind) {
      case Kind::GroupId: return "group";
      case Kind::LaneId: return "i32(lane)";
      case Kind::HostCounter: {
        const std::vector<const Instr*> counters = kernel_.hostCounters();
        return converted(
            fmt::format("xir_trips[{}].xy", std::ranges::find(counters, &instr) - counters.begin()),
            Scalar::I64, instr.type);
      }
      case Kind::Position:
      case Kind::Negative:
      case Kind::Quotient:
      case Kind::Remainder:
      case Kind::Within: return indexValue(instr);
      case Kind::Apply: return wgsl::apply(instr, operands(instr), setting_);
      case Kind::Component: return fmt::format("{}[{}]", operand(instr.args[0]), instr.bound);
      case Kind::Load:
        if (instr.memory->space == Space::Private) return privatePlace(instr);
        return storages_.at(instr.memory).load(instr, startOf(instr));
      case Kind::Any:
      case Kind::First: return operand(instr.args[0]);
      case Kind::Settled: return withKey(instr);
      default: failUnknown();
    }
  }

  void define(const Instr& instr) override {
    std::string text = expression(instr);
    if (instr.escapes) return line("{} = {};", values_[instr.id], text);
    if (staysInline(instr, text) || instr.kind == Kind::GroupId) {
      values_[instr.id] = std::move(text);
      return;
    }
    line("let {} = {};", values_[instr.id] = freshName(instr), text);
  }

  void masked(const Instr& instr, const std::string& statements) {
    instr.mask ? line("if ({}) {{ {} }}", operand(instr.mask), statements) : line("{}", statements);
  }

  void loop(const Instr& instr) {
    const std::string trip = values_[instr.id] = fmt::format("trip{}", nextName_++);
    if (instr.type == Scalar::I32) {
      line("for (var {0} = 0; {0} < {1}; {0}++) {{", trip, instr.bound);
    } else {
      line("for (var {0} = xir_long(); xir_long_lt({0}, {1}); {0} = xir_long_add({0}, {2})) {{", trip,
           spellLong(instr.bound), spellLong(1));
    }
    nested(instr);
  }

  void statement(const Instr& instr) override {
    switch (instr.kind) {
      case Kind::Store:
        return masked(instr, instr.memory->space == Space::Private
                                 ? fmt::format("{} = {};", privatePlace(instr), operand(instr.args[0]))
                                 : storages_.at(instr.memory).store(instr, startOf(instr), operands(instr)));
      case Kind::Report: return masked(instr, withKey(instr) + ";");
      case Kind::Barrier: return line("workgroupBarrier();");
      case Kind::Loop: return loop(instr);
      case Kind::If:
        for (const Instr* inner : instr.body) {
          if (inner->escapes)
            line("var {} = {}();", values_[inner->id] = freshName(*inner),
                 typeName(inner->type, inner->width));
        }
        line("if ({}) {{", operand(instr.args[0]));
        return nested(instr);
      case Kind::Break: return line("if ({}) {{ break; }}", operand(instr.args[0]));
      default: failUnknown();
    }
  }

  [[noreturn]] void failUnknown() const {
    throw std::logic_error(fmt::format("kernel {} has an instruction that WGSL lacks", kernel_.name));
  }

  Setting setting_;
  std::map<const Memory*, Storage> storages_;
};

void printKeyFunction(Kind kind, size_t numbers, std::set<std::string>& known, std::string& text) {
  const std::string name = nameOfKeyFunction(kind, numbers);
  if (known.insert(name).second)
    text += (kind == Kind::Report ? reportFunction : settledFunction)(name, numbers);
}

/// Adds to `text` the functions that `caller` needs, unless they are `known`. WGSL's own elementary functions
/// promise too little: its sine may be 2^-11 off.
void printFunctions(const Kernel& caller, RoutinePart callee, std::set<std::string>& known,
                    std::string& text) {
  forEachInstr(caller.body, [&](const Instr& instr) {
    if (instr.kind == Kind::Report || instr.kind == Kind::Settled)
      printKeyFunction(instr.kind, instr.args.size(), known, text);
    if (instr.kind != Kind::Apply || !hasRoutine(instr.op)) return;
    const std::string name = routineName(instr.op, callee);
    if (!known.insert(name).second) return;
    IndexPool indices;
    const Routine routine = buildRoutine(indices, instr.op, callee, instr.type, 1);
    printFunctions(routine.code, RoutinePart::Rare, known, text);
    const Setting setting{RoutinePart::Rare, instr.op != Operator::Exp && instr.op != Operator::Log};
    WgslPrinter(routine.code, text, setting).runAsFunction(name, routine.parameters);
  });
}

}  // namespace

void WgslModule::add(const Kernel& kernel, const Dispatch& dispatch) {
  printFunctions(kernel, RoutinePart::Usual, functions_, kernels_);
  if (dispatch.watchesLoops) printKeyFunction(Kind::Report, 1, functions_, kernels_);
  WgslPrinter(kernel, kernels_).run(dispatch);
}

std::string WgslModule::text() const {
  return "// Made by xirc for the target webgpu.\n" + helpersFor(kernels_) + kernels_;
}

}  // namespace xir
