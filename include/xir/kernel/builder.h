// Builds kernel IR. A value that has been computed is reused, and a new one goes in the outermost block that
// has its operands. So a row that is swept twice stays in registers, and invariants leave their loops,
// unasked.
#pragma once

#include <unordered_set>

#include "xir/kernel/kernel.h"

namespace xir {

class KernelBuilder {
 public:
  KernelBuilder(Kernel& kernel, IndexPool& indices);

  Kernel& kernel() { return kernel_; }
  Index groupId();
  Index laneId();
  Index hostCounter(int depth, int64_t trips);
  /// `value`, which is in 0 .. extent - 1, as an index.
  Index variable(Instr* value, int64_t extent);

  Instr* literal(Number number);
  Instr* truth(bool value) { return literal(Number::of(Scalar::Bool, value ? 1 : 0)); }
  Instr* position(Scalar type, Index index);
  Instr* negative(Index index);
  Instr* apply(Operator op, std::vector<Instr*> args);
  Instr* apply(Operator op, Scalar type, std::vector<Instr*> args);
  /// Conjunction, where null is true.
  Instr* both(Instr* a, Instr* b);
  Instr* shuffle(Instr* value, int bits);
  Instr* neighbour(Instr* value, int64_t distance);
  Instr* any(Instr* condition);
  Instr* first(Instr* value);
  Instr* settled(std::vector<Instr*> key);

  Memory* declare(Memory memory);
  /// A private variable that starts as `initial`.
  Memory* declareVariable(std::string name, Instr* initial, bool varying = true);
  Instr* load(Memory* memory, Index offset = 0);
  void store(Memory* memory, Index offset, Instr* value, Instr* mask = nullptr);
  /// Does nothing if the lanes differ in `offset`.
  void prefetch(Memory* memory, Index offset);
  void report(Instr* mask, std::vector<Instr*> key);
  Instr* address(Memory* memory, Index offset) { return pure(access(Instr::Kind::Address, memory, offset)); }
  void copy(Memory* memory, Index offset, Instr* address, int width, Instr* mask);
  void signal(Instr* signal) { effect({.kind = Instr::Kind::Signal, .args = {signal}}); }
  void fetch(Memory* memory, Index offset, Instr* address, int64_t items, Instr* signal, Instr* mask);
  void receive(Index earlier, Instr* signal) {
    effect({.kind = Instr::Kind::Receive, .args = {position(Scalar::I32, earlier % 2), signal}});
  }
  void commit() { effect({.kind = Instr::Kind::Commit}); }
  void arrive(int64_t pending);
  void barrier();
  /// A barrier, if one of `memories` may have been read since this block's last.
  void barrierAfterLoads(const std::unordered_set<const Memory*>& memories);
  void publish() { effect({.kind = Instr::Kind::Publish}); }
  void stagger(int half);
  /// Runs `meanwhile` between the start of the product and its end. That must leave the sums alone.
  void multiply(TileProduct product, std::vector<Instr*> left, Memory* right, Index offset,
                const std::function<void()>& meanwhile);

  /// A loop of one trip is just its body, unless it needs a block of its own.
  void loop(int64_t trips, const std::function<void(Index)>& body, bool ownBlock = false);
  /// A loop whose trips pass `values` on. They are the last trip's when it ends.
  void carry(int64_t trips, std::vector<Instr*>& values, const std::function<void(Index)>& body);
  /// Has the innermost loop written out this many trips at a time.
  void unrollLoop(int trips) { loops_.back()->unroll = trips; }
  void breakIf(Instr* condition);
  /// Nothing that `body` computes is moved out of it.
  void when(Instr* condition, const std::function<void()>& body);

  /// The block that the next instruction goes to.
  Block& block() { return *blocks_.back(); }
  /// The blocks around the next instruction.
  int depth() const { return int(blocks_.size()) - 1; }
  /// Sets the guard of the instructions that follow, and gives the last one.
  Instr* setGuard(Instr* guard) { return std::exchange(guard_, guard); }

 private:
  struct Identity {
    size_t operator()(const Instr* instr) const;
    bool operator()(const Instr* a, const Instr* b) const;
  };
  Instr* pure(Instr instr, int leastDepth = 0);
  Instr* effect(Instr instr);
  Instr access(Instr::Kind kind, Memory* memory, Index offset);
  /// Gives each quotient, remainder and bound in `index` an instruction.
  Index affine(Index index);
  void inside(Instr* owner, const std::function<void()>& body);

  Kernel& kernel_;
  IndexPool& indices_;
  std::vector<Block*> blocks_;
  std::vector<Instr*> loops_;
  int floor_ = 0;
  Instr* guard_ = nullptr;
  std::unordered_set<Instr*, Identity, Identity> known_;
  /// A load is reused only while its memory's version stands.
  std::vector<int64_t> versions_;
  int64_t clock_ = 0, lastChange_ = 0;
};

}  // namespace xir
