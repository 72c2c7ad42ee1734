#include "Verifiers.h"

#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Editing.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace conv {

LogicalResult verifyShapes(ConvOp op) {
  return reportErrors([&] { return op->emitOpError(); }, [&] { problemOf(op).check(); });
}

bool isEpilogueType(Type type) {
  return type.isF32() || llvm::any_of(std::array{1, 8, 16, 32, 64},
                                      [&](unsigned bits) { return type.isSignlessInteger(bits); });
}

bool roundsToHalf(Operation &op) {
  constexpr arith::RoundingMode kNearest = arith::RoundingMode::to_nearest_even;
  auto narrowing = dyn_cast<arith::TruncFOp>(op);
  if (narrowing ? narrowing.getRoundingmode().value_or(kNearest) != kNearest
                : !isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return false;
  return isa<Float16Type, BFloat16Type>(op.getResultTypes()[0]) &&
         llvm::all_of(op.getUsers(), llvm::IsaPred<arith::ExtFOp>);
}

bool isEpilogueOp(Operation &op) {
  static constexpr auto kArith = std::to_array<llvm::StringLiteral>(
      {"addf",   "addi",  "andi",     "bitcast", "cmpf",   "cmpi",     "constant",
       "divf",   "extf",  "extsi",    "extui",   "fptosi", "maximumf", "maxnumf",
       "maxsi",  "maxui", "minimumf", "minnumf", "minsi",  "minui",    "mulf",
       "muli",   "negf",  "ori",      "select",  "shli",   "shrsi",    "shrui",
       "sitofp", "subf",  "subi",     "truncf",  "trunci", "uitofp",   "xori"});
  static constexpr auto kMath = std::to_array<llvm::StringLiteral>(
      {"absf", "ceil", "copysign", "erf", "exp", "expm1", "floor", "fma", "log", "log1p",
       "roundeven", "rsqrt", "sqrt", "tanh"});
  auto [dialect, name] = op.getName().getStringRef().split('.');
  return isa<YieldOp>(op) || (dialect == "arith" && llvm::is_contained(kArith, name)) ||
         (dialect == "math" && llvm::is_contained(kMath, name));
}

LogicalResult YieldOp::verify() {
  if (getNumOperands() != 1 && !isa<MapOp>((*this)->getParentOp()))
    return emitOpError("gives ") << getNumOperands() << " values, but outside a map it gives one";
  return success();
}

LogicalResult verifyEpilogue(ConvOp op) {
  Region &region = op.getEpilogue();
  Type result = getElementTypeOrSelf(op->getResult(0));
  if (region.empty() && result.isInteger(8))
    return op->emitOpError("gives i8, which takes an epilogue that requantises");
  if (region.empty())
    return op.getExtras().empty() ? success()
                                  : op->emitOpError("has extra operands, but no epilogue");

  SmallVector<Type> expected{widened(result)};
  // An integer sum comes as it is, or scaled to f32.
  if (getElementTypeOrSelf(op->getOperand(0)).isInteger() && region.getNumArguments() > 0)
    expected.front() = widened(region.getArgument(0).getType());
  for (Value extra : op.getExtras())
    expected.push_back(widened(extra.getType()));
  if (!llvm::equal(region.getArgumentTypes(), expected))
    return op->emitOpError("epilogue must take (")
           << expected << "): the sum and each operand, widened";

  for (Operation &inner : region.front()) {
    if (!isEpilogueOp(inner))
      return inner.emitOpError("cannot be part of an epilogue");
    for (Type type : inner.getResultTypes())
      if (!isEpilogueType(type) && !roundsToHalf(inner))
        return inner.emitOpError("gives ") << type << ", but an epilogue works in f32 and integers";
  }
  Type yielded = cast<YieldOp>(region.front().getTerminator()).getValue().getType();
  if (yielded != widened(result))
    return op->emitOpError("epilogue yields ")
           << yielded << ", but the result needs " << widened(result);
  return success();
}

} // namespace conv
