#include "conv/Dialect/Kernel/KernelOps.h"

#include "Checks.h"
#include "conv/Dialect/Conv/Diagnostics.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace conv::kernel {

template <class Check> static LogicalResult verifyBy(Operation *op, const Check &check) {
  return reportErrors([&] { return op->emitOpError(); }, check);
}

static LogicalResult verifyNest(NestOp op, size_t inputs) {
  return verifyBy(op, [&] { checkNest(op, inputs); });
}

LogicalResult ViewOp::verify() {
  return verifyBy(*this, [&] { checkView(*this); });
}

LogicalResult LaunchOp::verify() {
  return verifyBy(*this, [&] { checkLaunch(*this); });
}

LogicalResult CallAsmOp::verify() {
  return verifyBy(*this, [&] { checkCall(*this); });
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
  addAttributes<AxisAttr, StretchAttr, TileAttr, RegistersAttr, TensorMapAttr>();
  addOperations<ViewOp, ContractOp, StencilOp, ReduceOp, MapOp, TransformOp, RepeatOp, ScratchOp,
                CallAsmOp, YieldOp, LaunchOp, BinaryOp>();
}
