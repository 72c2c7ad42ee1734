#include "conv/CodeGen/Gpu.h"

#include "conv/CodeGen/Ptx.h"

namespace conv::gpu {

Value blockNumber(Code &code) {
  return code.target.isAmd() ? amd::blockNumber(code) : ptx::blockNumber(code);
}

Value threadNumber(Code &code) {
  return code.target.isAmd() ? amd::threadNumber(code) : ptx::threadNumber(code);
}

void syncBlock(Code &code) { code.target.isAmd() ? amd::syncBlock(code) : ptx::syncBlock(code); }

Values multiply(Code &code, const MatrixInstruction &instruction, Value a, Value b,
                mlir::ValueRange sums) {
  if (instruction.engine == Engine::Fma)
    return {code.multiplyAdd(a, b, sums.front())};
  return (code.target.isAmd() ? amd::multiply : ptx::multiply)(code, instruction, a, b, sums);
}

} // namespace conv::gpu
