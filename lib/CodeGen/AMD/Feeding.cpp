#include "conv/CodeGen/Feeding.h"

#include "conv/Problem/Error.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace conv::amd {

void claimRegisters(Code &code, int64_t threads, int64_t resident) {
  // A block spreads over four SIMDs: those of a compute unit, or on RDNA of a pair of them.
  constexpr int64_t kSimds = 4, kLanesPerUnitAndTurn = 64;
  int64_t waveSize = code.target.family->waveSize, waves = threads / waveSize;
  int64_t least = ceilDiv(waves, kSimds);
  int64_t most = ceilDiv(waves * resident * kLanesPerUnitAndTurn / waveSize, kSimds);
  auto function = cast<LLVM::LLVMFuncOp>(code.b.getBlock()->getParentOp());
  SmallVector<Attribute> attributes(function.getPassthroughAttr().getValue());
  attributes.push_back(code.b.getStrArrayAttr(
      {"amdgpu-waves-per-eu", concat(least, ",", std::clamp<int64_t>(most, least, 8))}));
  // LLVM would move sums that are in the registers kept for them out and back in every turn.
  attributes.push_back(code.b.getStrArrayAttr({"amdgpu-agpr-alloc", "0"}));
  function.setPassthroughAttr(code.b.getArrayAttr(attributes));
}

void pinOrder(Code &code) { ROCDL::SchedBarrier::create(code.b, uint32_t{0}); }
void syncShared(Code &code) { amdgpu::LDSBarrierOp::create(code.b); }

/// A wave's accesses to the LDS run in order, so this only holds the compiler to that order. With
/// a fence alone, it would move later accesses into the branches of earlier ones.
void syncWarp(Code &code) {
  LLVM::FenceOp::create(code.b, LLVM::AtomicOrdering::release, "wavefront");
  LLVM::CallIntrinsicOp::create(code.b, code.b.getStringAttr("llvm.amdgcn.wave.barrier"),
                                ValueRange());
  LLVM::FenceOp::create(code.b, LLVM::AtomicOrdering::acquire, "wavefront");
}

Index uniform(Code &code, Index value) {
  Value own = value.get(code, 32);
  return {code, ROCDL::ReadfirstlaneOp::create(code.b, own.getType(), own), value.range()};
}

Value describeBuffer(Code &code, Value start, Condition isWanted) {
  constexpr unsigned kDescriptorSpace = 8;
  Value bytes = code.select(isWanted, code.integer(kBufferBytes, 64), code.integer(0, 64));
  return ROCDL::MakeBufferRsrcOp::create(
      code.b, LLVM::LLVMPointerType::get(code.b.getContext(), kDescriptorSpace), start,
      /*stride=*/code.integer(0, 16), bytes, code.integer(code.target.family->bufferFormat, 32));
}

Value loadIf(Code &code, Condition condition, Value buffer, Value own, Index shared, Type type) {
  Value offset = code.select(condition, own, code.integer(kBufferBytes, 32));
  return ROCDL::RawPtrBufferLoadOp::create(code.b, type, buffer, offset, shared.get(code, 32),
                                           /*aux=*/code.integer(0, 32), nullptr, nullptr, nullptr);
}

Value loadTransposed(Code &code, Value pointer) {
  Value column = ROCDL::ds_read_tr16_b64::create(code.b, VectorType::get(4, code.b.getI16Type()),
                                                 pointer, nullptr, nullptr, nullptr);
  return code.reinterpret(column, code.vectorOf(ElementType::I32, 2));
}

} // namespace conv::amd
