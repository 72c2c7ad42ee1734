// The instructions of sm_90 by which the blocks of a cluster reach each other.
#include "conv/CodeGen/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace conv::ptx {

void markCluster(Code &code, int64_t blocks) {
  code.b.getBlock()->getParentOp()->setAttr(
      NVVM::NVVMDialect::getClusterDimAttrName(),
      code.b.getDenseI32ArrayAttr({static_cast<int32_t>(blocks), 1, 1}));
}

void syncCluster(Code &code, bool publishes) {
  if (publishes)
    NVVM::ClusterArriveOp::create(code.b, UnitAttr());
  else
    NVVM::ClusterArriveRelaxedOp::create(code.b, UnitAttr());
  NVVM::ClusterWaitOp::create(code.b, UnitAttr());
}

Value inBlock(Code &code, Value pointer, Index rank) {
  return NVVM::MapaOp::create(code.b, code.b.getType<LLVM::LLVMPointerType>(kClusterSpace), pointer,
                              rank.get(code, 32));
}

} // namespace conv::ptx
