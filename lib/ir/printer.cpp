#include "xir/ir/printer.h"

#include <fmt/format.h>

#include "literals.h"
#include "xir/ir/handwritten.h"
#include "xir/ir/ops.h"

namespace xir {
namespace {

class Printer {
 public:
  Printer(std::string& out, const Program& program, size_t depth)
      : out_(out), program_(program), depth_(depth) {}

  void writeProgram() {
    for (const Value& value : program_.values) {
      if (value.op == Op::Result) continue;
      writeNames(value);
      for (ValueId id : value.predicates) write(" predicated %{}", program_.values[id].name);
      write(" {}", nameOf(value.op));
      for (Field field : infoOf(value.op).fields) writeField(field, value);
      if (value.kernel) writeKernel(value);
      if (value.op != Op::Guard && !value.message.empty()) writeMessage(out_ += " else ", value.message);
      out_ += '\n';
    }
    for (ValueId id : program_.outputs) {
      startLine();
      write("output %{}\n", program_.values[id].name);
    }
  }

  void writeTypes() {
    for (const Value& value : program_.values) {
      startLine();
      write("%{} : {}\n", value.name, value.type.str());
      if (value.body) Printer(out_, *value.body, depth_ + 1).writeTypes();
    }
    for (ValueId id : program_.outputs) {
      startLine();
      write("output %{} : {}\n", program_.values[id].name, program_.values[id].type.str());
    }
  }

 private:
  template <class... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(out_), format, std::forward<Args>(args)...);
  }

  void startLine() { out_.append(2 * depth_, ' '); }

  /// A kernel keeps its own indentation, which is what ends its text.
  void writeNames(const Value& value) {
    if (!value.kernel) return write("{:{}}%{} =", "", 2 * depth_, value.name);
    out_ += value.kernel->indent;
    for (const Handwritten::Parameter& result : value.kernel->results()) write("%{} ", result.name);
    out_ += '=';
  }

  void writeKernel(const Value& value) {
    const Handwritten& kernel = *value.kernel;
    const size_t operands = kernel.parameters.size() - kernel.results().size();
    size_t updated = operands;
    write(" {}", nameOf(kernel.language));
    for (const Handwritten::Parameter& result : kernel.results()) {
      result.updated.empty() ? write(" {}", result.type.str())
                             : write(" inplace=%{}", program_.values[value.operands[updated++]].name);
    }
    for (ValueId id : std::span(value.operands).first(operands)) write(" %{}", program_.values[id].name);
    write(" grid=[{}]", fmt::join(kernel.grid, " "));
    if (!kernel.group.empty()) write(" group=[{}]", fmt::join(kernel.group, " "));
    write(" {{\n{}{}}}", kernel.text, kernel.indent);
    if (!value.body) return;
    out_ += " reference";
    writeField(Field::Body, value);
  }

  void writeField(Field field, const Value& value) {
    switch (field) {
      case Field::None: break;
      case Field::Scalar: write(" {}", nameOf(value.type.scalar)); break;
      case Field::Shape: write(" [{}]", fmt::join(value.type.shape, " ")); break;
      case Field::Items: writeItems(out_, value.items); break;
      case Field::Range:
        if (value.numbers[0] != 1) write(" from={}", value.numbers[0]);
        if (value.numbers[1] != 1) write(" step={}", value.numbers[1]);
        break;
      case Field::Function: write(" {}", nameOf(value.fn)); break;
      case Field::Count:
      case Field::Amounts: write(" {}", fmt::join(value.numbers, " ")); break;
      case Field::Axis:
        if (value.axis != defaultAxisOf(program_, value)) write(" axis={}", value.axis + 1);
        break;
      case Field::Permutation:
        for (int64_t axis : value.numbers) write(" {}", axis + 1);
        break;
      case Field::Mode:
        write(" {}", nameOf(value.mode));
        if (value.mode == RegionMode::Repeat) write(":{}", value.numbers[0]);
        break;
      case Field::Operands:
        for (ValueId id : value.operands) write(" %{}", program_.values[id].name);
        break;
      case Field::Message: writeMessage(out_ += ' ', value.message); break;
      case Field::Body:
        out_ += " {\n";
        Printer(out_, *value.body, depth_ + 1).writeProgram();
        startLine();
        out_ += '}';
        break;
    }
  }

  std::string& out_;
  const Program& program_;
  size_t depth_;
};

}  // namespace

std::string print(const Program& program) {
  std::string out;
  Printer(out, program, 0).writeProgram();
  return out;
}

std::string printTypes(const Program& program) {
  std::string out;
  Printer(out, program, 0).writeTypes();
  return out;
}

}  // namespace xir
