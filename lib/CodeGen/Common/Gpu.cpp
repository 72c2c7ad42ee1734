#include "conv/CodeGen/Gpu.h"

#include "conv/CodeGen/Feeding.h"
#include "conv/CodeGen/Ptx.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace conv::gpu {

Value blockNumber(Code &code) {
  return code.target.isAmd() ? amd::blockNumber(code) : ptx::blockNumber(code);
}

Value threadNumber(Code &code) {
  return code.target.isAmd() ? amd::threadNumber(code) : ptx::threadNumber(code);
}

void syncBlock(Code &code) { code.target.isAmd() ? amd::syncBlock(code) : ptx::syncBlock(code); }

void syncShared(Code &code) { code.target.isAmd() ? amd::syncShared(code) : ptx::syncBlock(code); }
void syncWarp(Code &code) { code.target.isAmd() ? amd::syncWarp(code) : ptx::syncWarp(code); }

Value pickBytes(Code &code, Value low, Value high, std::array<int32_t, 4> picks) {
  // AMD's instruction takes a byte for each pick, and the high word first. NVIDIA's takes 4 bits.
  bool isAmd = code.target.isAmd();
  int64_t selector = 0;
  for (int32_t pick : llvm::reverse(picks))
    selector = selector << (isAmd ? 8 : 4) | pick;
  return mlir::LLVM::CallIntrinsicOp::create(
             code.b, low.getType(),
             code.b.getStringAttr(isAmd ? "llvm.amdgcn.perm" : "llvm.nvvm.prmt"),
             mlir::ValueRange{isAmd ? high : low, isAmd ? low : high, code.integer(selector, 32)})
      .getResult(0);
}

Values multiply(Code &code, const MatrixInstruction &instruction, Value a, Value b,
                mlir::ValueRange sums) {
  if (instruction.engine == Engine::Fma) {
    Value x = code.reinterpret(code.element(a, 0), sums.front().getType());
    Value y = code.reinterpret(code.element(b, 0), sums.front().getType());
    return {code.multiplyAdd(x, y, sums.front())};
  }
  return (code.target.isAmd() ? amd::multiply : ptx::multiply)(code, instruction, a, b, sums);
}

} // namespace conv::gpu
