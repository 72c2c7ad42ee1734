// NVIDIA's instructions, as the emitters use them.
#pragma once

#include "conv/CodeGen/Gpu.h"

namespace conv::ptx {

/// Marks `function` as a kernel whose first `tensorMaps` parameters are TMA descriptors.
void markKernel(mlir::Operation *function, int64_t threads, int64_t resident, size_t tensorMaps);
Value blockNumber(Code &code);
Value threadNumber(Code &code);
void syncBlock(Code &code);
void syncWarp(Code &code);
/// So many `threads` of the block meet at its barrier `number`.
void syncThreads(Code &code, Index number, int64_t threads);
/// `value`, which the lanes of the warp agree on, in a form that the assembler knows to be uniform.
Index uniform(Code &code, Index value);
/// From sm_90 on. The next kernel starts once every block of this one has admitted it.
void admitNextKernel(Code &code);
void awaitPreviousKernel(Code &code);
/// Releases what this thread has written or seen to the whole device.
void fenceDevice(Code &code);

/// Global accesses under a predicate and without a branch. A skipped load gives zeros.
Value loadIf(Code &code, Condition condition, Value pointer, mlir::VectorType type);
/// The cache evicts first what a store `streams`.
void storeIf(Code &code, Condition condition, Value pointer, Value vector, bool streams = false);

/// From sm_80 on. Starts to copy 4, 8 or 16 bytes to shared memory. A skipped copy writes zeros.
void copyIf(Code &code, Condition condition, Value destination, Value source, int64_t bytes);
void commitCopies(Code &code);
/// Waits until at most `pending` of this thread's committed groups are still running.
void awaitCopies(Code &code, int64_t pending);

/// Moves four 8x8 matrices of 16-bit elements. Each lane gives the address of one row.
Values loadMatrices(Code &code, Value pointer, bool transposes);
void storeMatrices(Code &code, Value pointer, mlir::ValueRange words);
Value roundToTf32(Code &code, Value vector);
Values multiply(Code &code, const MatrixInstruction &instruction, Value a, Value b,
                mlir::ValueRange sums);

// The rest is for sm_90a.

/// True in one lane of the warp. Under any other condition the assembler expects several lanes, and
/// wraps each TMA load in a loop over them.
Condition electLane(Code &code);

constexpr unsigned kClusterSpace = 7;
/// Makes the kernel that is being written run in clusters of neighbouring blocks.
void markCluster(Code &code, int64_t blocks);
/// Waits for each thread of the cluster that has not ended. If it `publishes`, each then sees what
/// the others have stored.
void syncCluster(Code &code, bool publishes);
/// The same place in the shared memory of the cluster's block `rank`.
Value inBlock(Code &code, Value pointer, Index rank);

void initBarrier(Code &code, Value barrier, int64_t arrivals);
void publishBarriers(Code &code);
void arrive(Code &code, Value barrier);
void arriveExpecting(Code &code, Value barrier, Index bytes);
void awaitBarrier(Code &code, Value barrier, Index parity);
/// Gives registers back to the block, or takes more of them.
void setRegisters(Code &code, int64_t count, bool grows);

/// Like `storeMatrices`, but each address takes a column.
void storeTransposedMatrices(Code &code, Value pointer, mlir::ValueRange words);
/// Makes this thread's stores to shared memory visible to wgmma.
void publishStores(Code &code);
/// f32 to the nearest TF32, as TMA rounds it.
Value roundForWgmma(Code &code, Value vector);
/// What is left of each f32 of `value` once wgmma has cut it to TF32.
Value pastTf32(Code &code, Value value);
/// A vector of f32 to the nearest finite fp8.
Value roundToFloat8(Code &code, Value vector, ElementType type);
/// `low` or, if `half` is 1, its upper half and the lower half of `high`.
Value wordFrom(Code &code, Value low, Value high, Index half);
/// The ith result holds lane i ^ `turn` of each of `vectors`.
Values transposed(Code &code, mlir::ValueRange vectors, Index turn);

void prefetchTensorMap(Code &code, Value map);
/// Starts a TMA load, which counts its bytes on `barrier`. With offsets, it is in im2col mode.
/// The box and the count reach the same places in the first `receivers` blocks of the cluster.
void loadBox(Code &code, Value destination, Value map, Value barrier,
             llvm::ArrayRef<Index> coordinates, llvm::ArrayRef<Index> offsets, int64_t receivers);

/// In a cluster, its upper bits are the block's rank, which must be dropped for wgmma.
Index sharedAddress(Code &code, Value pointer, bool dropsRank = false);

/// A wgmma operand, `offset` bytes past the address `base` in shared memory.
struct SharedMatrix {
  Index base;
  int64_t offset;
  int64_t lineBytes, panelBytes;
  bool liesAlongSide;
};

/// A warpgroup's sums for 64 rows. wgmma writes them behind the compiler's back, so these two
/// functions pin their first write and their first read in place.
///
/// ptxas 13.0 takes 0 + x to be the same before and after a wgmma that restarts x, and drops that
/// wgmma. So accumulators that others are added to each need a `name`, which hides their zeros.
Value zeroAccumulator(Code &code, ElementType type, int64_t columns,
                      std::optional<int64_t> name = std::nullopt);
Values readAccumulator(Code &code, Value accumulator);
/// The sum of two accumulators of f32, pinned in the same way.
Value addAccumulators(Code &code, Value x, Value y);

void beginMultiplies(Code &code);
struct SharedFactors {
  SharedMatrix a, b;
};
/// Adds the products to `accumulator` in turn. The first replaces its sums if that `restarts`.
Value multiplyAsync(Code &code, ElementType type, llvm::ArrayRef<SharedFactors> products,
                    Value accumulator, bool restarts = false);
/// Fixes a lane's words of a TF32 operand before the multiplies begin. They are in the order of
/// `mma.sync`, and their registers are in use until the multiply has been awaited.
Values holdRows(Code &code, mlir::ValueRange words);
struct HeldFactors {
  Values a;
  SharedMatrix b;
};
Value multiplyAsync(Code &code, llvm::ArrayRef<HeldFactors> products, Value accumulator,
                    bool restarts = false);
void commitMultiplies(Code &code);
/// Waits until at most `pending` committed groups are still running.
void awaitMultiplies(Code &code, int64_t pending);

} // namespace conv::ptx
