// The instructions that keep a GPU's matrix units fed.
#pragma once

#include "conv/CodeGen/Gpu.h"

namespace conv::gpu {

/// A barrier that orders shared memory alone, so that global loads stay in flight.
void syncShared(Code &code);
/// Orders a warp's accesses to shared memory.
void syncWarp(Code &code);
/// A word of four of the eight bytes of two words. Those of `low` are numbered first.
Value pickBytes(Code &code, Value low, Value high, std::array<int32_t, 4> picks);

} // namespace conv::gpu

namespace conv::ptx {

/// `Code::advance` in one instruction, which LLVM would take apart into four.
Value advanceAtOnce(Code &code, Value pointer, Index count, int64_t bytesEach);
/// The upper half of the product of two unsigned words, which LLVM would take in 64 bits.
Value highProduct(Code &code, Value x, Value y);

} // namespace conv::ptx

namespace conv::amd {

/// A lane's offset into a buffer is less than this, and one that is not reads zeros.
constexpr int64_t kBufferBytes = int64_t{1} << 31;

/// Lets the kernel that is being built use all the registers that `resident` blocks leave it, and
/// keeps its sums in the ordinary ones.
void claimRegisters(Code &code, int64_t threads, int64_t resident);
/// No instruction is scheduled across this.
void pinOrder(Code &code);
void syncShared(Code &code);
void syncWarp(Code &code);

/// Moves a value that all lanes agree on to a scalar register.
Index uniform(Code &code, Index value);

/// The descriptor of the memory from `start` on, which all lanes agree on. Unless it is wanted, it
/// is empty.
Value describeBuffer(Code &code, Value start, Condition isWanted);
/// The value at `own` + `shared` bytes, or zeros where `condition` fails or `own` has its top bit.
Value loadIf(Code &code, Condition condition, Value buffer, Value own, Index shared,
             mlir::Type type);
/// Each 16 lanes name 4 lines of 16 elements of 16 bits, in quarters, and each gets one column.
Value loadTransposed(Code &code, Value pointer);

} // namespace conv::amd
