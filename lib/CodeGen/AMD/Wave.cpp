// AMD's instructions, as the emitters use them.
#include "conv/CodeGen/Gpu.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace conv::amd {

void markKernel(Operation *op, int64_t threads) {
  Builder b(op->getContext());
  op->setAttr(ROCDL::ROCDLDialect::getKernelFuncAttrName(), b.getUnitAttr());
  op->setAttr("rocdl.max_flat_work_group_size", b.getI32IntegerAttr(static_cast<int32_t>(threads)));
  // Without these, each launch would set up hidden arguments and registers that go unread.
  SmallVector<Attribute> unused;
  for (StringRef name :
       {"completion-action", "default-queue", "dispatch-id", "dispatch-ptr", "flat-scratch-init",
        "heap-ptr", "hostcall-ptr", "implicitarg-ptr", "lds-kernel-id", "multigrid-sync-arg",
        "queue-ptr", "workgroup-id-y", "workgroup-id-z", "workitem-id-y", "workitem-id-z",
        "cluster-id-y", "cluster-id-z"})
    unused.push_back(b.getStringAttr("amdgpu-no-" + name));
  cast<LLVM::LLVMFuncOp>(op).setPassthroughAttr(b.getArrayAttr(unused));
}

Value blockNumber(Code &code) { return ROCDL::BlockIdXOp::create(code.b, code.b.getI32Type()); }
Value threadNumber(Code &code) { return ROCDL::ThreadIdXOp::create(code.b, code.b.getI32Type()); }
void syncBlock(Code &code) { ROCDL::BarrierOp::create(code.b); }

Values multiply(Code &code, const MatrixInstruction &instruction, Value a, Value b,
                ValueRange sums) {
  Value packed = code.pack(sums);
  auto [rows, columns] = instruction.sides;
  Value added;
  // Waves of 32 have WMMA in the place of MFMA.
  if (instruction.lanes == 32)
    added = amdgpu::WMMAOp::create(code.b, packed.getType(), rows, columns, instruction.depth, a, b,
                                   packed);
  else
    added = amdgpu::MFMAOp::create(code.b, packed.getType(), rows, columns, instruction.depth,
                                   /*blocks=*/1, a, b, packed);
  return llvm::map_to_vector(llvm::seq<int64_t>(sums.size()),
                             [&](int64_t i) { return code.element(added, i); });
}

} // namespace conv::amd
