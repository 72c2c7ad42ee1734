#include "conv/Dialect/Kernel/KernelOps.h"

#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Kernel/Steps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace conv::kernel {

LogicalResult ViewOp::verify() {
  size_t rank = getIndices().getNumResults();
  if (getExtents().size() != rank || getStrides().size() != rank)
    return emitOpError("has ") << rank << " indices, but " << getExtents().size() << " extents and "
                               << getStrides().size() << " strides";
  return success();
}

static LogicalResult verifyNest(NestOp op, size_t inputs) {
  if (op.getInputs().size() != inputs)
    return op->emitOpError("takes ") << inputs << " inputs, not " << op.getInputs().size();
  Region &epilogue = op.getEpilogue();
  if (size_t wanted = op.getExtras().size() + 1;
      (epilogue.empty() ? 1 : epilogue.getNumArguments()) != wanted)
    return op->emitOpError("needs an epilogue of ") << wanted << " arguments";
  SmallVector<Value> buffers;
  return reportErrors([&] { return op->emitOpError(); }, [&] { readStep(op, buffers); });
}

} // namespace conv::kernel

#include "conv/Dialect/Kernel/KernelOpsDialect.cpp.inc"
#include "conv/Dialect/Kernel/KernelOpsInterfaces.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "conv/Dialect/Kernel/KernelOpsTypes.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "conv/Dialect/Kernel/KernelOpsAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "conv/Dialect/Kernel/KernelOps.cpp.inc"

void conv::kernel::KernelDialect::initialize() {
  addTypes<ViewType>();
  addAttributes<AxisAttr, TileAttr, BlockAttr, TensorMapAttr>();
  addOperations<ViewOp, ContractOp, StencilOp, ReduceOp, TransformOp, RepeatOp, ScratchOp,
                CallAsmOp, YieldOp, LaunchOp, BinaryOp>();
}
