// A loop that changes its state only where several comparisons all hold is a search, and most of its trips
// find nothing. Its comparisons are made in turn, and the rest of a trip is skipped once no row of any lane
// has passed.
#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "xir/kernel/kernel.h"

namespace xir {
namespace {

using Kind = Instr::Kind;
using enum Operator;

/// Fewer comparisons than this hold too often, and a branch must skip this many instructions for each row.
constexpr size_t kFewestTests = 3;
constexpr int kWorthSkipping = 3;

bool is(const Instr* instr, Operator op) {
  return instr->kind == Kind::Apply && instr->op == op && !instr->guard;
}

/// One row's choice between a find and its state.
struct Find {
  Instr* select;
  std::vector<Instr*> tests;
};

std::vector<Instr*> testsOf(const Instr& instr) {
  if (!is(&instr, Select) || instr.args[2]->kind != Kind::Load ||
      instr.args[2]->memory->space != Memory::Space::Private)
    return {};
  std::vector<Instr*> tests = {instr.args[0]};
  while (is(tests[0], And)) {
    const std::vector<Instr*> both = tests[0]->args;
    tests[0] = both[1];
    tests.insert(tests.begin(), both[0]);
  }
  const auto compares = [](const Instr* test) {
    return test->varying && (is(test, Lt) || is(test, Le) || is(test, Gt) || is(test, Ge));
  };
  return std::ranges::all_of(tests, compares) ? tests : std::vector<Instr*>();
}

/// The store in `rest` that copies `select` to where its state came from, if that might as well happen at
/// once.
const Instr* writeBackOf(const Instr& select, const Block& rest) {
  const auto isAt = [](const Instr* instr, const Instr* access) {
    return access && instr->memory == access->memory && instr->index == access->index;
  };
  const Instr *state = select.args[2], *value = &select, *held = nullptr;
  if (!state->index.isConstant() || !state->memory->varying) return nullptr;
  for (const Instr* instr : rest) {
    const bool isPrivate = instr->memory && instr->memory->space == Memory::Space::Private;
    if (instr->kind >= Kind::Loop || (isPrivate && (!instr->index.isConstant() || instr->guard))) break;
    const bool copies = isPrivate && instr->kind == Kind::Store && instr->args[0] == value && !instr->mask;
    if (isAt(instr, state)) return copies ? instr : nullptr;
    if (isAt(instr, held) && instr->kind != Kind::Load) break;
    if (isAt(instr, held)) value = instr;
    if (copies) held = instr;
  }
  return nullptr;
}

class Searcher {
 public:
  explicit Searcher(Kernel& kernel) : kernel_(kernel) {}

  void run(Block& block, bool inLoop) {
    for (Instr* instr : block) run(instr->body, instr->kind == Kind::Loop);
    if (!inLoop) return;
    const auto isFind = [](const Instr* instr) { return testsOf(*instr).size() >= kFewestTests; };
    const auto first = std::ranges::find_if(block, isFind);
    if (first == block.end()) return;
    const auto begin =
        std::find_if(std::make_reverse_iterator(first), block.rend(), std::mem_fn(&Instr::hasEffect)).base();
    Block segment, after;
    std::vector<Find> finds;
    auto end = begin;
    // What uses a find goes after all of them.
    for (; end != block.end() && !(*end)->hasEffect(); ++end) {
      bool late = (*end)->guard != nullptr;
      kernel_.forEachOperand(**end, [&](Instr* operand) {
        late |= std::ranges::count(after, operand) + std::ranges::count(finds, operand, &Find::select) > 0;
      });
      if (!late && isFind(*end))
        finds.push_back({*end, testsOf(**end)});
      else
        (late ? after : segment).push_back(*end);
    }
    if (finds.empty() || segment.size() > 1024) return;
    Block result(block.begin(), begin);
    after.insert(after.end(), end, block.end());
    defer(std::move(segment), finds, result, after);
    result.insert(result.end(), after.begin(), after.end());
    block = std::move(result);
  }

 private:
  /// Each find goes through memory that holds the state unless the branches reach it. On a CPU that is the
  /// state's own if it can be, which then needs no register. `rest` is what follows the finds in a trip.
  void defer(Block segment, const std::vector<Find>& finds, Block& result, Block& rest) {
    Block stores;
    for (const auto& [select, tests] : finds) {
      Instr* state = select->args[2];
      Instr store{.kind = Kind::Store, .type = select->type, .args = {state}};
      const bool mayPin =
          kernel_.simd && kernel_.lanes > 1 && !state->pinned && std::ranges::count(segment, state) > 0;
      if (const Instr* back = mayPin ? writeBackOf(*select, rest) : nullptr) {
        store = *back;
        store.pinned = state->pinned = true;
        std::erase(rest, back);
      } else {
        store.memory =
            kernel_.declare({.space = Memory::Space::Private, .type = select->type, .name = "found"});
        segment.push_back(kernel_.create(store));
        ++state->uses;
      }
      store.args = {stores.emplace_back(kernel_.create(*select))};
      stores.push_back(kernel_.create(store));
      select->kind = Kind::Load;
      select->args.clear();
      select->memory = store.memory;
      select->index = store.index;
    }
    branch(std::move(segment), std::move(stores), finds, 1, result);
    for (const Find& find : finds) result.push_back(find.select);
  }

  /// Puts `stores`, and what only they need of `segment`, behind the first `count` tests, if that skips
  /// enough.
  void branch(Block segment, Block stores, const std::vector<Find>& finds, size_t count, Block& result) {
    if (std::ranges::any_of(finds, [&](const Find& find) { return find.tests.size() <= count; })) {
      result.insert(result.end(), segment.begin(), segment.end());
      result.insert(result.end(), stores.begin(), stores.end());
      return;
    }
    std::unordered_map<const Instr*, int> lazyUses;
    const auto use = [&](const Instr* instr) {
      kernel_.forEachOperand(*instr, [&](const Instr* operand) { ++lazyUses[operand]; });
    };
    std::ranges::for_each(stores, use);
    for (const Find& find : finds) {
      for (const Instr* test : std::span(find.tests).first(count)) --lazyUses[test];
    }
    Block eager, lazy;
    int cost = 0;
    for (Instr* instr : std::views::reverse(segment)) {
      // Loads stay ahead of the branch, where other work hides their latency, but for the state's.
      const bool waits = (instr->kind == Kind::Apply || instr->pinned) && lazyUses[instr] == instr->uses;
      if (waits) use(instr);
      cost += waits && instr->kind == Kind::Apply && instr->op != And ? costOf(instr->op) : 0;
      (waits ? lazy : eager).push_back(instr);
    }
    // The last test is the only other one worth a branch: in between, too few rows drop out.
    const size_t next = std::max(count + 1, finds[0].tests.size() - 1);
    if (cost < kWorthSkipping * std::ssize(finds))
      return branch(std::move(segment), std::move(stores), finds, next, result);
    result.insert(result.end(), eager.rbegin(), eager.rend());
    Instr* passes = anyPasses(finds, count, lazy, result);
    Block body;
    branch({lazy.rbegin(), lazy.rend()}, std::move(stores), finds, next, body);
    result.push_back(kernel_.create({.kind = Kind::If, .args = {passes}, .body = std::move(body)}));
  }

  Instr* anyPasses(const std::vector<Find>& finds, size_t count, const Block& lazy, Block& result) {
    const auto apply = [&](Operator op, Instr* a, Instr* b) {
      return !a ? b
                : result.emplace_back(kernel_.create({.kind = Kind::Apply,
                                                      .op = op,
                                                      .type = Scalar::Bool,
                                                      .args = {a, b},
                                                      .varying = true}));
    };
    Instr* any = nullptr;
    for (const auto& [select, tests] : finds) {
      Instr* all = nullptr;
      for (Instr* test : std::span(tests).first(count)) all = apply(And, all, test);
      // A bound on a sum of floats is one on each of them, where the other is not negative.
      for (const Instr* bound : std::span(tests).subspan(count)) {
        if (!(is(bound, Le) || is(bound, Lt)) || !is(bound->args[0], Add) || !isFloat(bound->args[0]->type))
          continue;
        const std::vector<Instr*>& terms = bound->args[0]->args;
        for (size_t i = 0; i < 2; ++i) {
          const auto signs = [&](const Instr* test) {
            return (is(test, Ge) || is(test, Gt)) && test->args[0] == terms[1 - i] &&
                   test->args[1]->kind == Kind::Literal && test->args[1]->number.real >= 0;
          };
          const bool ready =
              std::ranges::count(lazy, terms[i]) + std::ranges::count(lazy, bound->args[1]) == 0;
          if (ready && std::ranges::any_of(tests, signs))
            all = apply(And, all, apply(bound->op, terms[i], bound->args[1]));
        }
      }
      any = apply(Or, any, all);
    }
    return result.emplace_back(
        kernel_.create({.kind = Kind::Any, .type = Scalar::Bool, .args = {any}, .varying = !kernel_.simd}));
  }

  Kernel& kernel_;
};

}  // namespace

void shortenSearches(Kernel& kernel) {
  removeUnused(kernel);
  Searcher(kernel).run(kernel.body, false);
}

}  // namespace xir
