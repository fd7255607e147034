// Properties of the parser, printer, interpreter, check and simplifier over random programs.
#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <set>

#include "generator.h"
#include "shrink.h"
#include "trial.h"
#include "xir/interp/check.h"
#include "xir/interp/interpreter.h"
#include "xir/ir/ops.h"
#include "xir/ir/parser.h"
#include "xir/ir/printer.h"
#include "xir/ir/verify.h"
#include "xir/simplify/simplify.h"
#include "xirrt/convert.h"

namespace xir::property {
namespace {

constexpr uint64_t kSeeds = 1000;
constexpr GeneratorOptions kSmall{.scale = 0.1};

void forEachCase(const GeneratorOptions& options, const std::function<void(const Case&)>& test) {
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    CAPTURE(seed);
    test(generate(seed, options));
  }
}

Outcome outcomeOf(const Program& program, std::span<const Array> inputs) {
  try {
    return {{}, interpret(program, inputs)};
  } catch (const Error& error) {
    return {error.what()};
  }
}

void requireIdentical(const Outcome& a, const Outcome& b) {
  REQUIRE(a.failure.value_or("none") == b.failure.value_or("none"));
  REQUIRE(std::ranges::equal(a.outputs, b.outputs, [](const Array& x, const Array& y) {
    return x.type() == y.type() && std::ranges::equal(x.bytes(), y.bytes());
  }));
}

void collectTitles(const Program& program, std::set<std::string>& titles) {
  for (const Value& value : program.values) {
    titles.insert(
        {titleOf(value), std::string(nameOf(value.op)), value.predicates.empty() ? "" : "predicated"});
    if (value.body) collectTitles(*value.body, titles);
  }
}

std::vector<Array> convertedFor(const Program& program, std::span<const ValueId> ports,
                                std::vector<Array> arrays) {
  for (size_t i = 0; i < arrays.size(); ++i)
    arrays[i] = xirrt::convertItems(arrays[i], program.values[ports[i]].type.scalar, "port");
  return arrays;
}

}  // namespace

TEST_CASE("the generator covers the language") {
  std::set<std::string> titles;
  forEachCase(kSmall, [&](const Case& c) { collectTitles(c.program, titles); });
  std::set<std::string> wanted = {"predicated", "table left", "table right"};
  for (const OpInfo& op : allOps().first(static_cast<size_t>(Op::Kernel))) wanted.emplace(op.name);
  for (const std::string_view mode : allRegionModes()) wanted.insert("region " + std::string(mode));
  for (const FnInfo& fn : allFunctions().first(static_cast<size_t>(Fn::Left))) {
    wanted.insert("map " + std::string(fn.name));
    if (fn.reduces) wanted.insert("reduce " + std::string(fn.name));
  }
  for (const std::string& title : wanted)
    CHECK_THAT(std::vector(titles.begin(), titles.end()), Catch::VectorContains(title));
}

TEST_CASE("printing and parsing change nothing") {
  forEachCase(kSmall, [](const Case& c) {
    verify(c.program);
    const std::string text = print(c.program);
    const Program parsed = parse(text, "case.xir");
    REQUIRE(print(parsed) == text);
    requireIdentical(outcomeOf(parsed, c.inputs), outcomeOf(c.program, c.inputs));
  });
}

TEST_CASE("simplifying keeps every bit and the first failure") {
  forEachCase(kSmall, [](const Case& c) {
    const Outcome expected = outcomeOf(c.program, c.inputs);
    Program program = c.program;
    const std::span<const Array> inputs = c.inputs;
    const size_t frozen = c.program.values.size() % 2 ? inputs.size() : inputs.size() / 2;
    for (const Array& items : inputs.first(frozen)) program = freeze(std::move(program), 0, items);
    for (const auto pass :
         {findRanges, +[](Program p) { return fold(std::move(p)); }, eliminateCommon, eliminateDead}) {
      program = pass(std::move(program));
      verify(program);
      requireIdentical(outcomeOf(parse(print(program), "case.xir"), inputs.subspan(frozen)), expected);
    }
  });
}

TEST_CASE("runs in f32 stay within the predicted bounds, which are tight enough to mean something") {
  const bool narrowed = GENERATE(false, true);
  int predicted = 0, failing = 0, outputs = 0, loose = 0;
  forEachCase({.scale = 0.1, .wideIntegers = !narrowed}, [&](const Case& c) {
    const CheckOptions options{{}, narrowed, narrowed};
    const std::optional<Prediction> prediction = predict(c.program, c.inputs, options);
    if (!prediction) return;
    const Program program = narrow(c.program, narrowed, narrowed);
    verify(program);
    Outcome outcome = outcomeOf(program, convertedFor(program, program.inputs, c.inputs));
    outcome.outputs = convertedFor(c.program, c.program.outputs, outcome.outputs);
    REQUIRE(findMismatch(outcome, {prediction->failure, prediction->outputs, prediction->radii})
                .value_or("")
                .empty());
    ++predicted;
    failing += prediction->failure.has_value();
    for (const Array& radii : prediction->radii) {
      ++outputs;
      loose += std::ranges::any_of(radii.items<double>(), [](double radius) { return radius > 0.01; });
    }
  });
  CHECK(predicted > 0.9 * kSeeds);
  CHECK(failing > 0.05 * kSeeds);
  CHECK(loose < 0.1 * outputs);
}

TEST_CASE("shrinking isolates the operation at fault") {
  const auto holdsTopk = [](const Case& c) {
    verify(c.program);
    return std::ranges::count(c.program.values, Op::Topk, &Value::op) > 0;
  };
  int shrunk = 0;
  for (uint64_t seed = 1; shrunk < 10; ++seed) {
    const Case c = generate(seed, kSmall);
    if (!holdsTopk(c)) continue;
    CAPTURE(seed);
    CHECK(shrink(c, holdsTopk).program.values.size() == 2);
    ++shrunk;
  }
}

}  // namespace xir::property
