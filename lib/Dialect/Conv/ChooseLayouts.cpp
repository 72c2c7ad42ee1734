#include "ChooseLayouts.h"

#include "conv/Dialect/Conv/Editing.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace conv {

/// Whether `op` has static shapes and no solver yet, and a letter for each dimension.
static bool isOpenToChange(Operation *op) {
  auto convolution = dyn_cast<ConvOp>(op);
  auto isStatic = [](Type type) { return cast<ShapedType>(type).hasStaticShape(); };
  auto isBlocked = [](Attribute layout) {
    return cast<StringAttr>(layout).getValue().contains('4');
  };
  return convolution && !convolution.getSolver() && !isa<CallOp>(op->getParentOp()) &&
         llvm::all_of(op->getOperandTypes(), isStatic) && isStatic(op->getResultTypes()[0]) &&
         llvm::none_of(convolution.getLayouts(), isBlocked);
}

static bool mayMoveChannels(ConvOp op) {
  LaidOut result = resultOf(op);
  return isOpenToChange(op) && result.has('n') && result.layout.back() != 'c' &&
         !result.type().getEncoding() && !op->use_empty() &&
         llvm::all_of(op->getUsers(), isOpenToChange);
}

/// Reorders the dimensions of the result, for `op` and for its users.
static void permuteResult(ConvOp op, ArrayRef<int64_t> order) {
  auto permuted = [&](StringRef layout) {
    SmallVector<char> letters = applyPermutation(ArrayRef(layout.data(), layout.size()), order);
    return std::string(letters.begin(), letters.end());
  };
  LaidOut result = resultOf(op);
  setResult(op, {result.type().clone(applyPermutation(result.type().getShape(), order)),
                 permuted(result.layout)});
  for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(result.value.getUses()))) {
    auto user = cast<ConvOp>(use->getOwner());
    unsigned number = use->getOperandNumber();
    setOperand(user, number, {result.value, permuted(operandOf(user, number).layout)});
  }
}

static void chooseLayoutsIn(Block &block, function_ref<double(ConvOp)> estimateUs) {
  SmallVector<std::pair<ConvOp, SmallVector<int64_t>>> changes;
  SetVector<Operation *> touched;
  for (ConvOp op : llvm::make_filter_range(block.getOps<ConvOp>(), mayMoveChannels)) {
    LaidOut result = resultOf(op);
    auto order = llvm::to_vector(llvm::seq(result.type().getRank()));
    std::rotate(order.begin() + result.placeOf('c'), order.begin() + result.placeOf('c') + 1,
                order.end());
    changes.emplace_back(op, order);
    touched.insert(op);
    touched.insert_range(op->getUsers());
  }
  auto totalUs = [&] {
    double sum = 0;
    for (Operation *op : touched)
      sum += estimateUs(cast<ConvOp>(op));
    return sum;
  };
  double givenUs = totalUs();
  for (auto &[op, order] : changes)
    permuteResult(op, order);
  if (totalUs() < givenUs)
    return;
  for (auto &[op, order] : changes)
    permuteResult(op, invertPermutationVector(order));
}

void chooseLayouts(Operation *root, function_ref<double(ConvOp)> estimateUs) {
  root->walk([&](Block *block) { chooseLayoutsIn(*block, estimateUs); });
}

} // namespace conv
