#include "GeneralSignature.h"

#include "conv/Dialect/Conv/AnySizes.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Formulas.h"

using namespace mlir;

namespace conv {

void stateSizes(func::FuncOp lowered, ConvOp op, const Plan &plan) {
  auto source = cast<func::FuncOp>(op->getParentOp());
  if (!llvm::hasSingleElement(source.front().without_terminator()))
    throw NeedsExactSizes("the function has several ops");
  Sizes sizes = symbolsOf(op);
  auto state = [&](unsigned argument, const Sizes &numbers) {
    if (ArrayAttr formulas = kernel::formulasAttrOf(op.getContext(), numbers))
      lowered.setArgAttr(argument, kernel::kFormulas, formulas);
  };
  // The result has an argument of its own, unless another holds it.
  unsigned workspace = lowered.getNumArguments() - 1;
  for (unsigned index = 0; index < workspace; ++index) {
    Value value =
        index < source.getNumArguments() ? Value(source.getArgument(index)) : op->getResult(0);
    Tensor tensor = storedTensorAt(op, value, sizes);
    Sizes numbers = tensor.allExtents();
    llvm::append_range(numbers, tensor.allStrides());
    state(index, numbers);
  }
  state(workspace, {plan.workspaceBytes});

  Problem problem = problemOf(op);
  std::vector<SizeLimit> limits = plan.limits;
  Extents ranges;
  for (auto [number, size] : llvm::enumerate(sizes)) {
    llvm::append_values(ranges, size.bounds().low, size.bounds().high);
    if (Size given = Size::symbol(static_cast<int64_t>(number), size.typical(), size.bounds());
        given != size)
      limits.push_back({concat("the width's remainder by ", size.knownDivisor()), given - size, 0});
    if (Size drift = (size - size.typical()) % paddingPeriodOf(problem, number); drift != 0)
      limits.push_back(
          {"the change in an extent's remainder, which 'same' padding depends on,", drift, 0});
  }
  kernel::keepLimits(lowered, limits);
  lowered->setAttr(kernel::kSizeRanges, DenseI64ArrayAttr::get(op.getContext(), ranges));
}

} // namespace conv
