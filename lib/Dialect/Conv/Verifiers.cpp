#include "Verifiers.h"

#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Problems.h"

using namespace mlir;

namespace conv {

LogicalResult verifyShapes(ConvOp op) {
  return reportErrors([&] { return op->emitOpError(); }, [&] { problemOf(op).check(); });
}

/// The ops that every target computes without a library, and that cannot trap.
static bool isEpilogueOp(Operation &op) {
  static constexpr auto kArith = std::to_array<llvm::StringLiteral>(
      {"addf",   "addi",   "andi",     "bitcast", "cmpf",   "cmpi",     "constant", "divf",
       "extui",  "fptosi", "maximumf", "maxnumf", "maxsi",  "minimumf", "minnumf",  "minsi",
       "mulf",   "muli",   "negf",     "ori",     "select", "shli",     "shrsi",    "shrui",
       "sitofp", "subf",   "subi",     "uitofp",  "xori"});
  static constexpr auto kMath = std::to_array<llvm::StringLiteral>(
      {"absf", "ceil", "copysign", "erf", "exp", "expm1", "floor", "fma", "log", "log1p",
       "roundeven", "rsqrt", "sqrt", "tanh"});
  auto [dialect, name] = op.getName().getStringRef().split('.');
  return isa<YieldOp>(op) || (dialect == "arith" && llvm::is_contained(kArith, name)) ||
         (dialect == "math" && llvm::is_contained(kMath, name));
}

LogicalResult verifyEpilogue(ConvOp op) {
  Region &region = op.getEpilogue();
  if (region.empty())
    return op.getExtras().empty() ? success()
                                  : op->emitOpError("has extra operands, but no epilogue");

  auto widenedTypeOf = [&](Value tensor) {
    Type element = cast<ShapedType>(tensor.getType()).getElementType();
    return typeOf(widened(elementTypeOf(element)), op.getContext());
  };
  SmallVector<Type> expected{widenedTypeOf(op->getResult(0))};
  llvm::append_range(expected, llvm::map_range(op.getExtras(), widenedTypeOf));
  if (!llvm::equal(region.getArgumentTypes(), expected))
    return op->emitOpError("epilogue must take (")
           << expected << "): the sum and each operand, widened";

  for (Operation &inner : region.front()) {
    if (!isEpilogueOp(inner))
      return inner.emitOpError("cannot be part of an epilogue");
    for (Type type : inner.getResultTypes())
      if (!type.isF32() && !type.isSignlessInteger(32) && !type.isSignlessInteger(1))
        return inner.emitOpError("gives ") << type << ", but an epilogue works in f32, i32 and i1";
  }
  Type yielded = cast<YieldOp>(region.front().getTerminator()).getValue().getType();
  if (yielded != expected.front())
    return op->emitOpError("epilogue yields ")
           << yielded << ", but the result needs " << expected.front();
  return success();
}

} // namespace conv
