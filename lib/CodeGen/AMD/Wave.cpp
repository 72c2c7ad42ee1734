// AMD's instructions, as the emitters use them.
#include "conv/CodeGen/Gpu.h"
#include "conv/Dialect/Conv/Problems.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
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

static Value addDot(Code &code, ElementType type, Value a, Value b, Value sum) {
  Type word = isInteger(type) ? Type(code.b.getI32Type()) : code.vectorOf(type, 2);
  a = code.reinterpret(a, word);
  b = code.reinterpret(b, word);
  StringAttr name =
      code.b.getStringAttr(isInteger(type) ? "llvm.amdgcn.sdot4" : "llvm.amdgcn.fdot2");
  Value clamps = code.integer(0, 1);
  return LLVM::CallIntrinsicOp::create(code.b, sum.getType(), name, ValueRange{a, b, sum, clamps})
      .getResult(0);
}

/// The elements that `words` hold, in the type that upstream's ops go by.
static Value operandIn(Code &code, const MatrixInstruction &instruction, Value words) {
  int64_t count = instruction.operands[0].elements;
  if (count == 1)
    return code.reinterpret(words, code.typeOf(instruction.type));
  Value elements = code.reinterpret(words, code.vectorOf(instruction.type, count));
  if (!isFloat8(instruction.type))
    return elements;
  Type float8 = conv::typeOf(instruction.type, code.b.getContext());
  return arith::BitcastOp::create(code.b, VectorType::get(count, float8), elements);
}

Values multiply(Code &code, const MatrixInstruction &instruction, Value a, Value b,
                ValueRange sums) {
  if (instruction.engine == Engine::Dot)
    return {addDot(code, instruction.type, a, b, sums.front())};
  a = operandIn(code, instruction, a);
  b = operandIn(code, instruction, b);
  Value held = sums.front();
  auto [rows, columns] = instruction.sides;
  // Waves of 32 have WMMA in the place of MFMA.
  if (instruction.lanes == 32)
    return {amdgpu::WMMAOp::create(code.b, held.getType(), rows, columns, instruction.depth, a, b,
                                   held)};
  return {amdgpu::MFMAOp::create(code.b, held.getType(), rows, columns, instruction.depth,
                                 /*blocks=*/1, a, b, held)};
}

} // namespace conv::amd
