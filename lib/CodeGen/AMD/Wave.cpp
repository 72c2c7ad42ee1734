// AMD's instructions, as the emitters use them.
#include "conv/CodeGen/Gpu.h"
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

namespace {
/// An op, and what it takes of each operand from a lane.
struct Mfma {
  StringRef name;
  Type operand;
  int64_t bytes;
};
} // namespace

static Mfma mfmaFor(Builder &b, ElementType type, std::string_view chip) {
  using namespace ROCDL;
  if (type == ElementType::F32)
    return {mfma_f32_16x16x4f32::getOperationName(), b.getF32Type(), 4};
  if (type == ElementType::F16)
    return {mfma_f32_16x16x16f16::getOperationName(), VectorType::get(4, b.getF16Type()), 8};
  if (type == ElementType::BF16 && chip == "gfx908")
    return {mfma_f32_16x16x8bf16::getOperationName(), VectorType::get(2, b.getI16Type()), 4};
  if (type == ElementType::BF16)
    return {mfma_f32_16x16x16bf16_1k::getOperationName(), VectorType::get(4, b.getI16Type()), 8};
  if (chip == "gfx942")
    return {mfma_i32_16x16x32_i8::getOperationName(), b.getI64Type(), 8};
  return {mfma_i32_16x16x16i8::getOperationName(), b.getI32Type(), 4};
}

// The order of the reduction is free, so each instruction takes the next few bytes of every lane.
Value multiplyFragments(Code &code, ElementType type, Value a, Value b, Value sums) {
  Mfma mfma = mfmaFor(code.b, type, code.target.chip());
  int64_t count = mfma.bytes / bytesOf(type);
  Value plain = code.integer(0, 32);
  for (int64_t first = 0; first < Code::lanesOf(a); first += count) {
    Value left = code.reinterpret(code.slice(a, first, count), mfma.operand);
    Value right = code.reinterpret(code.slice(b, first, count), mfma.operand);
    OperationState state(code.b.getLoc(), mfma.name, {left, right, sums, plain, plain, plain},
                         sums.getType());
    sums = code.b.OpBuilder::create(state)->getResult(0);
  }
  return sums;
}

} // namespace conv::amd
