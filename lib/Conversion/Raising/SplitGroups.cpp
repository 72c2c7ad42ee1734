#include "SplitGroups.h"

#include "Neighbours.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"

using namespace mlir;

namespace conv {

static ShapedType operandType(Operation *op, TosaOperand operand) {
  return cast<ShapedType>(op->getOperand(operand).getType());
}

/// The dimension of an operand along which groups differ.
static int64_t groupDimOf(Operation *op, TosaOperand operand) {
  return operand == Input ? operandType(op, operand).getRank() - 1 : 0;
}

/// The tensor of which the groups' operands are all the slices, in order, or null.
static Value slicedWhole(ArrayRef<Operation *> groups, TosaOperand operand) {
  Value whole;
  int64_t along = groupDimOf(groups.front(), operand);
  SmallVector<int64_t> shape(operandType(groups.front(), operand).getShape()), start(shape.size());
  for (Operation *group : groups) {
    auto slice = group->getOperand(operand).getDefiningOp<tosa::SliceOp>();
    SmallVector<int64_t> stated;
    if (!slice || (whole && slice.getInput1() != whole) ||
        !tosa::getConstShapeValues(slice.getStart().getDefiningOp(), stated) || stated != start)
      return nullptr;
    whole = slice.getInput1();
    start[along] += shape[along];
  }
  shape[along] = start[along];
  auto type = dyn_cast<RankedTensorType>(whole.getType());
  return type && type.getShape() == ArrayRef(shape) ? whole : nullptr;
}

static bool areAlike(Operation *first, Operation *other) {
  auto shareValue = [&](TosaOperand operand) {
    Value mine = first->getOperand(operand), theirs = other->getOperand(operand);
    return mine == theirs ||
           (uniformValueOf(mine) && uniformValueOf(mine) == uniformValueOf(theirs));
  };
  return other->getName() == first->getName() && other->hasOneUse() &&
         other->getAttrDictionary() == first->getAttrDictionary() &&
         llvm::equal(other->getOperandTypes(), first->getOperandTypes()) &&
         shareValue(InputZeroPoint) && shareValue(WeightZeroPoint);
}

SmallVector<Operation *> groupsJoinedBy(Operation *op) {
  auto joining = dyn_cast<tosa::ConcatOp>(op);
  if (!joining || op->getNumOperands() < 2)
    return {};
  auto groups = llvm::map_to_vector(op->getOperands(), [](Value it) { return it.getDefiningOp(); });
  Operation *first = groups.front();
  auto isStatic = [](Type type) { return cast<ShapedType>(type).hasStaticShape(); };
  bool areGroups =
      isa_and_present<tosa::Conv2DOp, tosa::Conv3DOp>(first) &&
      llvm::all_of(first->getOperandTypes(), isStatic) &&
      llvm::all_of(groups, [&](Operation *other) { return other && areAlike(first, other); }) &&
      joining.getAxis() == groupDimOf(first, Input) &&
      operandType(first, Bias).getDimSize(0) == operandType(first, Weight).getDimSize(0) &&
      slicedWhole(groups, Input);
  return areGroups ? groups : SmallVector<Operation *>();
}

Value joinedOperand(ImplicitLocOpBuilder &b, ArrayRef<Operation *> groups, TosaOperand operand) {
  if (groups.size() == 1)
    return groups.front()->getOperand(operand);
  if (Value whole = slicedWhole(groups, operand))
    return whole;
  ShapedType part = operandType(groups.front(), operand);
  SmallVector<int64_t> shape(part.getShape());
  shape.front() *= std::ssize(groups);
  auto parts = llvm::map_to_vector(groups, [&](Operation *op) { return op->getOperand(operand); });
  return tosa::ConcatOp::create(b, part.clone(shape), parts, /*axis=*/0);
}

} // namespace conv
