#include "conv/CodeGen/Code.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace conv {

Values Code::loop(Index begin, Index end, Index step, ValueRange state,
                  function_ref<Values(Index, Values)> body) {
  if ((begin < end).isNever())
    return state;
  if (begin.isConstant() && end.isConstant() && step.isConstant() &&
      begin.constantPart() + step.constantPart() >= end.constantPart())
    return body(begin, state);

  unsigned bits = std::max(begin.bits(), (end + step).bits());
  Value first = begin.get(*this, bits), last = end.get(*this, bits);
  SizeRange range{begin.range().low, end.range().high - 1};
  auto op = scf::ForOp::create(b, first, last, step.get(*this, bits), state,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  Values next = body({*this, op.getInductionVar(), range}, Values(op.getRegionIterArgs()));
  scf::YieldOp::create(b, next);
  return Values(op.getResults());
}

void Code::loop(Index count, function_ref<void(Index)> body) {
  loop(0, count, 1, {}, [&](Index index, const Values &) {
    body(index);
    return Values();
  });
}

void Code::when(Condition condition, function_ref<void()> body) {
  branch(
      condition,
      [&] {
        body();
        return Values();
      },
      [] { return Values(); });
}

Values Code::branch(Condition condition, function_ref<Values()> yes, function_ref<Values()> no) {
  if (!condition.get())
    return condition.isAlways() ? yes() : no();
  auto arm = [&](function_ref<Values()> build) {
    return [this, build](OpBuilder &, Location) { scf::YieldOp::create(b, build()); };
  };
  return Values(scf::IfOp::create(b, condition.get(), arm(yes), arm(no)).getResults());
}

} // namespace conv
