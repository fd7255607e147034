#include "halved.h"

namespace xir {
namespace {

using enum Operator;
using Side = FitnessTest::Side;

Index batchOf(RowTile& tile, const Member& member) {
  const MatrixProduct& product = tile.anatomy.factsOf(member).product.value();
  const Uses batches = member.stage->parallelBits() & ~product.rows & ~product.columns;
  return flattenOver(tile.pointOf(member, 0).axes, *member.stage, batches);
}

}  // namespace

Index firstColumnBlock(RowTile& tile, const Member& product) {
  return batchOf(tile, product) * tile.columnsOf(product).blocks() +
         (tile.anatomy.soleContraction() ? tile.fastBlock : 0);
}

Index rowBlock(RowTile& tile, const Member& product) {
  const int64_t blocks = tile.layout.slow.blocks();
  return batchOf(tile, product) * blocks + within(tile.slowBlock, blocks);
}

HalvedProduct::HalvedProduct(RowTile& tile, const Member& member)
    : tile_(tile),
      shop_(tile.shop),
      member_(member),
      product_(tile.anatomy.factsOf(member).product.value()),
      columns_(tile.columnsOf(member)),
      halver_(shop_.exprs, product_) {
  for (int half = 0; half < 2 && !product_.streamed; ++half)
    rowUnscales_[half] = ofRow(member.halves->left.unscales, half);
}

Expr HalvedProduct::ofRow(const Stage* lines, int half) {
  return shop_.exprs.read(lines, tile_.layout.slow.position(rowBlock(tile_, member_), tile_.slowLane, half));
}

void HalvedProduct::note(FitnessTest& test, Side side, Expr gaps) {
  Expr share = shop_.exprs.literal(Number::ofReal(Scalar::F32, float(1 / double(product_.depth))));
  test.noteGaps(side, shop_.evaluate(shop_.exprs.apply(Mul, gaps, share)));
}

void HalvedProduct::notePackedGaps(FitnessTest& test) {
  KernelBuilder& b = shop_.builder;
  for (int half = 0; half < 2 && !product_.streamed; ++half)
    note(test, Side::Left, ofRow(member_.halves->left.gaps, half));
  const int64_t lines = product_.streamed ? product_.width : columns_.tile();
  const Index first = firstColumnBlock(tile_, member_) * columns_.tile();
  b.loop(ceilDiv(lines, b.kernel().lanes), [&](Index round) {
    const Index line = within(round * b.kernel().lanes + b.laneId(), lines);
    note(test, Side::Right, shop_.exprs.read(member_.halves->right.gaps, first + line));
  });
}

std::vector<Instr*> HalvedProduct::halveRows(std::span<Instr* const> items, FitnessTest& test) {
  ExprPool& exprs = shop_.exprs;
  const size_t count = items.size() / 2;
  const auto overRow = [&](int half, Operator reducer, const std::function<Expr(Expr)>& term) {
    Expr total = nullptr;
    for (Instr* item : items.subspan(half * count, count)) {
      Expr next = term(shop_.evaluate.wrap(item));
      total = total ? exprs.apply(reducer, total, next) : next;
    }
    return shop_.evaluate.wrap(shop_.teams.reduce(shop_.evaluate(total), reducer, {4}));
  };
  std::vector<Instr*> words;
  for (int half = 0; half < 2; ++half) {
    Expr peak = overRow(half, Max, [&](Expr item) { return exprs.apply(Abs, item); });
    Expr unscale = rowUnscales_[half] = halver_.unscaleOf(peak);
    Expr gaps = overRow(half, Add, [&](Expr item) { return halver_.gapOf(item, peak, unscale); });
    note(test, Side::Left,
         exprs.apply(Sub, gaps, exprs.number(Scalar::F32, 4 * int64_t(count) - product_.depth)));
    for (size_t i = half * count; i < (half + 1) * count; ++i) {
      const auto item = [&](Index number) {
        return shop_.evaluate.wrap(items[i / 4 * 4 + number.constant()]);
      };
      words.push_back(shop_.evaluate(halver_.wordOf(int64_t(i % 4), unscale, item)));
    }
  }
  notePackedGaps(test);
  return words;
}

Expr HalvedProduct::unscaleOf(int half, Index column) {
  const Index first = firstColumnBlock(tile_, member_) * (product_.streamed ? 1 : columns_.tile());
  return shop_.exprs.apply(Mul, rowUnscales_[half],
                           shop_.exprs.read(member_.halves->right.unscales, first + column));
}

}  // namespace xir
