// The statements of a kernel. For explicit vectors, a value that varies by lane has a vector type and one
// that does not stays scalar; nothing else about the kernel changes.
#include "xir/emit/opencl.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "disguises.h"
#include "spelling.h"
#include "writer.h"

namespace xir {
namespace {

using Kind = Instr::Kind;
using Space = Memory::Space;

class KernelPrinter final : KernelWriter {
 public:
  KernelPrinter(const Kernel& kernel, Helpers helpers, std::string& text)
      : KernelWriter(kernel, text),
        helpers_(helpers),
        device_(helpers.device()),
        disguised_(findValuesToDisguise(kernel)),
        disguisedLoops_(findLoopsToDisguise(kernel)),
        widens_(widensValues(kernel)) {
    forEachInstr(kernel.body, [&](const Instr& instr) {
      if (instr.kind == Kind::Multiply) productTypes_.insert(instr.product->sums->type);
    });
  }

  void run() {
    std::vector<std::string> parameters;
    for (const Memory* memory : kernel_.parameters()) {
      parameters.push_back(fmt::format("global {}{}* restrict {}", memory->written ? "" : "const ",
                                       storedTypeName(memory->type), nameOf(*memory)));
    }
    if (kernel_.reports) parameters.emplace_back("volatile global uint* status");
    if (kernel_.claims) parameters.emplace_back("volatile global uint* claims");
    for (const Instr* counter : kernel_.hostCounters())
      parameters.push_back(fmt::format("long trip{}", counter->bound));
    text_ += fmt::format("\n// {}\n__attribute__(({}))\nkernel void {}({}) {{\n", kernel_.comment,
                         attributes(), kernel_.name, fmt::join(parameters, ",\n    "));
    ++indent_;
    for (const Memory& memory : kernel_.memories) declare(memory);
    for (const Scalar type : productTypes_) {
      if (device_.matrix == MatrixUnit::Emulated)
        line("local {} {}[{}];", typeName(type), exchangeName(type), 4 * kernel_.lanes);
    }
    print(kernel_.body);
    text_ += "}\n";
  }

  /// Prints the code of a Routine.
  void runAsFunction(const std::string& name, size_t parameters, bool inlined) {
    const Memory& result = kernel_.memories.back();
    const std::string type = typeName(result.type, kernel_.lanes);
    std::vector<std::string> declared;
    for (size_t i = 0; i < parameters; ++i) declared.push_back(type + " " + nameOf(kernel_.memories[i]));
    if (kernel_.simd) tabulateNumbers(name + "_numbers");
    line("\n__attribute__(({})) {} {}({}) {{", inlined ? "always_inline" : "noinline", type, name,
         fmt::join(declared, ", "));
    ++indent_;
    for (size_t i = parameters; i < kernel_.memories.size(); ++i) declare(kernel_.memories[i]);
    print(kernel_.body);
    line("return {};\n}}", nameOf(result));
  }

 private:
  /// Has the floats that are used once read where they are used. A compiler would load them all before the
  /// caller's loop, and then spill that loop's own values.
  void tabulateNumbers(const std::string& table) {
    const Scalar type = kernel_.memories.back().type;
    std::vector<std::string> numbers;
    for (const Instr& instr : kernel_.instrs) {
      if (instr.kind != Kind::Literal || instr.type != type || instr.uses != 1 ||
          !std::isfinite(instr.number.real))
        continue;
      values_[instr.id] = fmt::format("{}[{}]", table, numbers.size());
      numbers.push_back(spell(instr.number));
    }
    if (!numbers.empty())
      line("\nconstant volatile {} {}[] = {{{}}};", typeName(type), table, fmt::join(numbers, ", "));
  }

  std::string attributes() const {
    // Without the hint, Intel's driver tries to vectorise the one work-item, and may crash.
    if (kernel_.simd) return "reqd_work_group_size(1, 1, 1), vec_type_hint(float16)";
    std::string text = fmt::format("reqd_work_group_size({}, 1, 1)", kernel_.lanes);
    if (device_.matrix == MatrixUnit::WarpGroup && kernel_.resident > 1)
      text += fmt::format(", annotate(\"minctasm={}\")", kernel_.resident);
    return text;
  }

  void lines(const std::string& block) {
    for (size_t start = 0, end = 0; (end = block.find('\n', start)) != std::string::npos; start = end + 1) {
      line("{}", std::string_view(block).substr(start, end - start));
    }
  }

  int widthOf(bool varying) const { return kernel_.simd && varying ? kernel_.lanes : 1; }
  int widthOf(const Memory& memory) const {
    return widthOf(memory.space == Space::Private && memory.varying);
  }
  Space spaceOf(const Memory& memory) const {
    return kernel_.simd && memory.space == Space::Local ? Space::Private : memory.space;
  }
  std::string typeOf(const Instr& instr) const {
    return instr.width > 1 ? storedTypeName(instr.type, instr.width)
                           : typeName(instr.type, widthOf(instr.varying));
  }

  void declare(const Memory& memory) {
    if (memory.space == Space::Global) return;
    const std::string type =
        widthOf(memory) > 1 ? typeName(memory.type, kernel_.lanes) : storedTypeName(memory.type);
    if (spaceOf(memory) == Space::Local)
      return line("local {} {}[{}] __attribute__((aligned({})));", type, nameOf(memory), memory.size,
                  productTypes_.empty() ? 16 : 128);
    // LLVM may lose the stores to an array that is shorter than a vector access, even one that never runs.
    const int64_t size = std::max<int64_t>(memory.size, widthOf(true) / widthOf(memory));
    line("{} {}{}{};", type, nameOf(memory), isVariable(memory) ? "" : fmt::format("[{}]", size),
         memory.space == Space::Local ? " __attribute__((aligned(64)))" : "");
  }

  /// `value` with `width` items.
  std::string operand(const Instr* value, int width = 1) const {
    std::string text = values_[value->id];
    if (value->kind == Kind::Literal && text.empty()) text = spell(value->number);
    if (width == widthOf(value->varying)) return text;
    return fmt::format(fmt::runtime(value->type == Scalar::Bool ? "({})({} ? -1 : 0)" : "({})({})"),
                       typeName(value->type, width), text);
  }

  static Scalar typeOf(Index index) { return isNarrow(index) ? Scalar::I32 : Scalar::I64; }

  /// The terms of `index` that `wanted` picks, and its constant if `withConstant`, computed in `type`.
  template <class Wanted>
  std::string sum(Index index, Scalar type, bool withConstant, Wanted&& wanted) const {
    std::vector<std::pair<std::string, int64_t>> terms;
    for (const Term& term : index.terms()) {
      const Instr* value = instrOf(term);
      if (!wanted(value)) continue;
      const std::string& item = values_[value->id];
      const bool promoted =
          kernel_.simd && type == Scalar::I64 && !value->varying && std::abs(term.factor) > 1;
      terms.emplace_back(
          value->type == type || promoted ? item : converted(item, type, widthOf(value->varying)),
          term.factor);
    }
    return sumOf(terms, withConstant ? index.constant() : 0,
                 [&](int64_t size) { return spell(Number::of(type, size)); });
  }
  /// Of an offset in memory. A CPU would otherwise add up and widen each address anew.
  Scalar offsetType(Index index) const { return kernel_.simd ? Scalar::I64 : typeOf(index); }
  std::string sum(Index index) const {
    return sum(index, offsetType(index), true, [](const Instr*) { return true; });
  }

  std::string indexValue(const Instr& instr) const {
    const int width = widthOf(instr.varying);
    const Scalar type = isNarrow(instr.index) && instr.bound < INT32_MAX ? Scalar::I32 : Scalar::I64;
    std::string text = sum(instr.index, type, true, [](const Instr*) { return true; });
    if (instr.kind == Kind::Negative) {
      text = fmt::format("({} < {})", sum(instr.index, type, false, [](const Instr*) { return true; }),
                         spell(Number::of(type, -instr.index.constant())));
      return width > 1 && type == Scalar::I64 ? converted(text, Scalar::I32, width) : text;
    }
    if (instr.kind == Kind::Position)
      return type == instr.type ? "(" + text + ")" : converted(text, instr.type, width);
    text = fmt::format("as_u{}({})", typeName(type, width), text);
    const auto bound = [&](int64_t value) {
      return fmt::format("{}U{}", value, type == Scalar::I64 ? "L" : "");
    };
    const bool wrapsOnce =
        instr.index.greatest() < 2 * instr.bound && instr.bound != powerOfTwoBelow(instr.bound);
    if (instr.kind == Kind::Within) {
      text = unsignedMinimum(text, bound(instr.bound - 1), type, width);
    } else if (instr.kind == Kind::Remainder && wrapsOnce) {
      text = fmt::format("min({0}, {0} - {1})", text, bound(instr.bound));
    } else {
      text = fmt::format("{} {} {}", text, instr.kind == Kind::Quotient ? '/' : '%', bound(instr.bound));
    }
    return converted(text, instr.type, width);
  }

  /// An access whose lanes have different addresses, as a pointer that they share and an offset for each.
  struct Spread {
    std::string base, offsets, item;
    Scalar type;
    bool consecutive;
  };

  Spread spreadOf(const Instr& instr) const {
    const Memory& memory = *instr.memory;
    const Scalar type = typeOf(instr.index);
    const auto varies = [](const Instr* value) { return value->varying; };
    const auto varyingTerms =
        std::ranges::count_if(instr.index.terms(), [&](const Term& term) { return instrOf(term)->varying; });
    const bool byLane = std::ranges::any_of(instr.index.terms(), [&](const Term& term) {
      return instrOf(term)->kind == Kind::LaneId && term.factor == 1;
    });
    Spread spread{fmt::format("{} + ({})", nameOf(memory),
                              sum(instr.index, offsetType(instr.index), true, std::not_fn(varies))),
                  varyingTerms ? sum(instr.index, type, false, varies)
                               : fmt::format("({})(0)", typeName(type, kernel_.lanes)),
                  storedTypeName(memory.type), type, varyingTerms == 1 && byLane};
    if (widthOf(memory) == 1) return spread;
    // Each lane picks its own item out of an array of vectors.
    spread.item = typeName(memory.type == Scalar::Bool ? Scalar::I32 : memory.type);
    spread.base = fmt::format("(private {}*)({})", spread.item, spread.base);
    spread.offsets = fmt::format("({}) * {} + {}", spread.offsets, kernel_.lanes, laneNumbers(type));
    spread.consecutive = false;
    return spread;
  }

  std::string laneNumbers(Scalar type) const {
    std::vector<int> numbers(kernel_.lanes);
    std::iota(numbers.begin(), numbers.end(), 0);
    return fmt::format("({})({})", typeName(type, kernel_.lanes), fmt::join(numbers, ", "));
  }

  bool addressVaries(const Instr& instr) const {
    return std::ranges::any_of(instr.index.terms(),
                               [&](const Term& term) { return widthOf(instrOf(term)->varying) > 1; });
  }

  /// Whether the index of `instr` holds a quotient or a remainder that differs by lane.
  bool dividesLanes(const Instr& instr) const {
    return std::ranges::any_of(instr.index.terms(), [&](const Term& term) {
      const Instr& part = *instrOf(term);
      return part.varying && (part.kind == Kind::Quotient || part.kind == Kind::Remainder ||
                              (part.kind == Kind::Within && dividesLanes(part)));
    });
  }

  /// The items of an access that is one lvalue.
  std::string place(const Instr& instr) const {
    const Memory& memory = *instr.memory;
    const std::string pin =
        instr.pinned ? fmt::format("*(volatile {}*)&", typeName(memory.type, kernel_.lanes)) : "";
    if (isVariable(memory)) return pin + nameOf(memory);
    if (instr.width == 1) return fmt::format("{}{}[{}]", pin, nameOf(memory), sum(instr.index));
    return fmt::format("*({} {}{}*)({} + ({}))", spaceName(memory.space),
                       instr.kind == Kind::Load ? "const " : "", storedTypeName(memory.type, instr.width),
                       nameOf(memory), sum(instr.index));
  }

  std::string load(const Instr& instr) {
    if (!addressVaries(instr)) return place(instr);
    const Spread spread = spreadOf(instr);
    const int lanes = kernel_.lanes;
    std::string items = spread.consecutive
                            ? helpers_.unaligned(spaceOf(*instr.memory), spread.item, lanes, spread.base)
                            : fmt::format("{}({}, {})",
                                          helpers_.gather(spaceOf(*instr.memory), spread.item, spread.type,
                                                          lanes, instr.contiguous, dividesLanes(instr)),
                                          spread.base, spread.offsets);
    return instr.type == Scalar::Bool ? fmt::format("({} != 0)", converted(items, Scalar::I32, lanes))
                                      : items;
  }

  /// A run of items for each lane of a vector, as a vector for each item.
  void turn(const Instr& instr) {
    const Spread spread = spreadOf(instr);
    const std::string type = typeName(instr.type, kernel_.lanes), name = values_[instr.id] = freshName(instr);
    const bool loads = instr.kind == Kind::Load;
    const std::string helper = helpers_.turn(loads, instr.type, spread.type, kernel_.lanes);
    if (loads) {
      line("{} {}[{}];", type, name, instr.width);
      return line("{}({}, {}, {});", helper, spread.base, spread.offsets, name);
    }
    line("const {} {}[] = {{{}}};", type, name, fmt::join(operands(instr, kernel_.lanes), ", "));
    line("{}({}, {}, {}, {});", helper, spread.base, spread.offsets, name,
         instr.mask ? operand(instr.mask, kernel_.lanes) : fmt::format("(int{})(-1)", kernel_.lanes));
  }

  void store(const Instr& instr) {
    if (kernel_.simd && instr.width > 1) return turn(instr);
    const Memory& memory = *instr.memory;
    const bool maskVaries = instr.mask && widthOf(instr.mask->varying) > 1;
    const std::string condition =
        instr.mask && !maskVaries ? fmt::format("if ({}) ", operand(instr.mask)) : "";
    if (!addressVaries(instr) && !maskVaries && widthOf(instr.args[0]->varying) <= widthOf(memory)) {
      std::vector<std::string> items;
      for (const Instr* arg : instr.args) items.push_back(operand(arg, widthOf(memory)));
      if (instr.width == 1) return line("{}{} = {};", condition, place(instr), items[0]);
      return line("{}{} = ({})({});", condition, place(instr), storedTypeName(memory.type, instr.width),
                  fmt::join(items, ", "));
    }
    const Spread spread = spreadOf(instr);
    const int lanes = kernel_.lanes;
    std::string items = operand(instr.args[0], lanes);
    if (memory.type == Scalar::Bool) items = fmt::format("convert_uchar{}({} & 1)", lanes, items);
    if (spread.consecutive && !maskVaries)
      return line("{}{} = {};", condition,
                  helpers_.unaligned(spaceOf(memory), spread.item, lanes, spread.base), items);
    line("{}{}({}, {}, {}, {});", condition,
         helpers_.scatter(spaceOf(memory), spread.item, spread.type, lanes), spread.base, spread.offsets,
         items, maskVaries ? operand(instr.mask, lanes) : fmt::format("(int{})(-1)", lanes));
  }

  std::vector<std::string> operands(const Instr& instr, int width) const {
    std::vector<std::string> texts;
    for (const Instr* arg : instr.args) {
      const bool staysScalar =
          instr.kind == Kind::Apply && instr.op == Operator::Select && texts.empty() && !arg->varying;
      texts.push_back(operand(arg, staysScalar ? 1 : width));
    }
    return texts;
  }

  std::string acrossLanes(const Instr& instr) {
    const Instr* value = instr.args[0];
    const int width = widthOf(value->varying);
    std::string text = operand(value, width);
    if (instr.kind == Kind::Shuffle && !kernel_.simd)
      return fmt::format("{}({}, {})", helpers_.shuffle(instr.type, Helpers::Exchange::Butterfly), text,
                         instr.bound);
    if (width == 1) return text;
    if (instr.kind == Kind::Any) return helpers_.any(text, width);
    if (instr.kind == Kind::First) return fmt::format("({}).s0", text);
    std::string swizzle = "(" + text + ").s";
    for (int lane = 0; lane < width; ++lane) swizzle += fmt::format("{:x}", lane ^ instr.bound);
    return swizzle;
  }

  std::string numberOf(const Instr& instr, const std::string& number) const {
    return widens_ && instr.type == Scalar::I32 ? narrowed(number) : number;
  }

  std::string expression(const Instr& instr) {
    const int width = widthOf(instr.varying);
    switch (instr.kind) {
      case Kind::GroupId:
        return kernel_.claims ? fmt::format("{}(claims, {})", helpers_.claim(), kernel_.groups)
                              : numberOf(instr, "get_group_id(0)");
      case Kind::LaneId: return kernel_.simd ? laneNumbers(Scalar::I32) : numberOf(instr, "get_local_id(0)");
      case Kind::HostCounter: return numberOf(instr, fmt::format("trip{}", instr.bound));
      case Kind::Apply: return helpers_.apply(instr, operands(instr, width), width);
      case Kind::Component:
        if (kernel_.simd) return fmt::format("{}[{}]", values_[instr.args[0]->id], instr.bound);
        return fmt::format(fmt::runtime(instr.type == Scalar::Bool ? "({}.s{} != 0)" : "{}.s{}"),
                           values_[instr.args[0]->id], instr.bound);
      case Kind::Load: return load(instr);
      case Kind::Address: return fmt::format("{} + ({})", nameOf(*instr.memory), sum(instr.index));
      case Kind::Neighbour:
        return fmt::format("{}({}, get_local_id(0) + {})",
                           helpers_.shuffle(instr.type, Helpers::Exchange::Warp), operand(instr.args[0]),
                           floorMod(instr.bound, device_.lanes));
      case Kind::Shuffle:
      case Kind::Any:
      case Kind::First: return acrossLanes(instr);
      case Kind::Settled:
        return fmt::format("{}(status, {})", helpers_.settled(instr.args.size()),
                           fmt::join(operands(instr, 1), ", "));
      default: return indexValue(instr);
    }
  }

  void define(const Instr& instr) override {
    if (kernel_.simd && instr.width > 1) return turn(instr);
    std::string text = expression(instr);
    if (disguised_.contains(&instr)) text = disguised(text);
    if (instr.escapes) return line("{} = {};", values_[instr.id], text);
    if (staysInline(instr, text)) {
      values_[instr.id] = std::move(text);
      return;
    }
    values_[instr.id] = freshName(instr);
    line("const {} {} = {};", typeOf(instr), values_[instr.id], text);
  }

  void report(const Instr& instr) {
    const bool varies = instr.mask->varying || std::ranges::any_of(instr.args, &Instr::varying);
    const int width = widthOf(varies);
    const std::string mask = operand(instr.mask, width), function = helpers_.report(instr.args.size(), width);
    if (width == 1)
      return line("if ({}) {}(status, {});", mask, function, fmt::join(operands(instr, 1), ", "));
    line("if ({}) {}(status, {}, {});", helpers_.any(mask, width), function, mask,
         fmt::join(operands(instr, width), ", "));
  }

  void copy(const Instr& instr) {
    line("{}({} + ({}), {}, {});", helpers_.copy(instr.type, instr.width), nameOf(*instr.memory),
         sum(instr.index), operand(instr.args[0]), instr.mask ? operand(instr.mask) : "true");
  }

  void synchronise(const Instr& instr) {
    if (instr.kind == Kind::Barrier && !kernel_.simd) line("barrier(CLK_LOCAL_MEM_FENCE);");
    if (instr.kind == Kind::Commit && device_.ptx)
      line(R"(__asm__ volatile("cp.async.commit_group;" : : : "memory");)");
    if (instr.kind == Kind::Arrive && device_.ptx)
      line(R"(__asm__ volatile("cp.async.wait_group {}; bar.warp.sync -1;" : : : "memory");)", instr.bound);
    if (device_.matrix != MatrixUnit::WarpGroup) return;
    if (instr.kind == Kind::Publish && productTypes_.contains(Scalar::F32))
      line(R"(__asm__ volatile("fence.proxy.async.shared::cta;" : : : "memory");)");
    if (instr.kind == Kind::Stagger) {
      line(R"(if (get_local_id(0) / {} == {}) __asm__ volatile("bar.sync 0;" : : : "memory");)",
           kernel_.lanes / 2, instr.bound);
    }
  }

  void statement(const Instr& instr) override {
    switch (instr.kind) {
      case Kind::Store: return store(instr);
      case Kind::Report: return report(instr);
      case Kind::Prefetch:
        return line("{}({}, ({}) * {});", helpers_.prefetch(), nameOf(*instr.memory), sum(instr.index),
                    bytesOf(instr.memory->type));
      case Kind::Barrier:
      case Kind::Publish:
      case Kind::Commit:
      case Kind::Arrive:
      case Kind::Stagger: return synchronise(instr);
      case Kind::Copy: return copy(instr);
      case Kind::Signal: return line("{}({});", helpers_.signal(), operand(instr.args[0]));
      case Kind::Fetch:
        return line("if ({}) {}({} + ({}), {}, {}, {});", operand(instr.mask), helpers_.fetch(instr.type),
                    nameOf(*instr.memory), sum(instr.index), operand(instr.args[0]), instr.bound,
                    operand(instr.args[1]));
      case Kind::Receive:
        return line("{}({}, {});", helpers_.receive(), operand(instr.args[1]), operand(instr.args[0]));
      case Kind::Multiply:
        return lines(spellMultiply(helpers_, *instr.product,
                                   {operands(instr, 1), nameOf(*instr.memory), "(" + sum(instr.index) + ")",
                                    nameOf(*instr.product->sums)}));
      case Kind::Await: return lines(spellAwait(device_, *instr.product, nameOf(*instr.product->sums)));
      case Kind::Loop:
        values_[instr.id] = fmt::format("i{}", nextName_++);
        if (disguisedLoops_.contains(&instr)) line("if ({}({}))", helpers_.always(), nextName_);
        if (instr.unroll) line("#pragma unroll {}", instr.unroll);
        line("for ({0} {1} = 0; {1} < {2}; ++{1}) {{", typeName(instr.type), values_[instr.id],
             spell(Number::of(instr.type, instr.bound)));
        return nested(instr);
      case Kind::If:
        for (const Instr* inner : instr.body) {
          if (inner->escapes) line("{} {} = 0;", typeOf(*inner), values_[inner->id] = freshName(*inner));
        }
        line("if ({}) {{", operand(instr.args[0]));
        return nested(instr);
      default: return line("if ({}) break;", operand(instr.args[0]));
    }
  }

  Helpers helpers_;
  const Device& device_;
  const std::unordered_set<const Instr*> disguised_, disguisedLoops_;
  const bool widens_;
  std::set<Scalar> productTypes_;
};

/// Adds to `text` the routines that `caller` needs, unless they are `known`.
void printRoutines(const Kernel& caller, const Helpers& helpers, std::set<std::string>& known,
                   std::string& text) {
  forEachInstr(caller.body, [&](const Instr& instr) {
    const int width = caller.simd && instr.varying ? caller.lanes : 1;
    const std::optional<std::string> name = helpers.routineOf(instr, width);
    if (!name || !known.insert(*name).second) return;
    IndexPool indices;
    const Routine routine = buildRoutine(indices, instr.op, helpers.callee(), instr.type, width);
    printRoutines(routine.code, helpers.insideRoutine(), known, text);
    // Drivers take seconds over many copies of the long ones, and a vector pays for a call only once.
    const bool inlined = helpers.callee() == RoutinePart::Usual && !(instr.op == Operator::Pow && width > 1);
    KernelPrinter(routine.code, helpers.insideRoutine(), text)
        .runAsFunction(*name, routine.parameters, inlined);
  });
}

}  // namespace

void OpenClModule::add(const Kernel& kernel) {
  forEachInstr(kernel.body, [&](const Instr& instr) {
    usesDouble_ |= instr.type == Scalar::F64 || std::ranges::count(instr.args, Scalar::F64, &Instr::type) > 0;
  });
  usesDouble_ |= std::ranges::count(kernel.memories, Scalar::F64, &Memory::type) > 0;
  const Helpers helpers(*device_, order_, helpers_);
  printRoutines(kernel, helpers, routines_, kernels_);
  KernelPrinter(kernel, helpers, kernels_).run();
}

std::string OpenClModule::text() const {
  std::string text =
      fmt::format("// Made by xirc for the target {}.\n#pragma OPENCL FP_CONTRACT OFF\n", device_->name);
  if (usesDouble_) text += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  // A helper's name begins with that of any helper that it calls, so it sorts after it. `xir_any` sorts
  // early.
  for (const auto& [name, definition] : helpers_) text += "\n" + definition;
  return text + kernels_;
}

}  // namespace xir
