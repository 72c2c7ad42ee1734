// A small typed vocabulary for building kernels, so that an emitter reads like its kernel. C++
// loops unroll; `loop` emits one.
#pragma once

#include "conv/CodeGen/Index.h"
#include "conv/Problem/Target.h"
#include "conv/Problem/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace conv {

using mlir::Value;
using Values = llvm::SmallVector<Value>;

class Code {
public:
  Code(mlir::Location location, const Target &target)
      : b(location, location.getContext()), target(target) {}
  Code(const Code &) = delete;
  Code &operator=(const Code &) = delete;

  mlir::ImplicitLocOpBuilder b;
  const Target &target;

  // Control flow.

  /// Runs `body` for begin, begin + step, ... below `end`, carrying `state` along.
  Values loop(Index begin, Index end, Index step, mlir::ValueRange state,
              llvm::function_ref<Values(Index, Values)> body);
  void loop(Index count, llvm::function_ref<void(Index)> body);
  void when(Condition condition, llvm::function_ref<void()> body);
  Values branch(Condition condition, llvm::function_ref<Values()> yes,
                llvm::function_ref<Values()> no);

  // Values. Arithmetic takes scalars or vectors, of f32 or of i32.

  /// On the CPU a bf16 is held as its bits, since few processors can convert it.
  mlir::Type typeOf(ElementType type);
  mlir::VectorType vectorOf(ElementType type, int64_t lanes);
  Value constant(mlir::TypedAttr value);
  Value integer(int64_t value, unsigned bits);
  Value zero(mlir::Type type);
  /// An f32, in every lane if `type` is a vector.
  Value real(double value, mlir::Type type);
  Value add(Value x, Value y);
  Value scale(Value x, double factor);
  Value multiplyAdd(Value x, Value y, Value sum);
  Value select(Condition condition, Value yes, Value no);
  /// From a vector of `type` to one of f32 or i32, and back, rounding to the nearest even.
  Value widen(Value stored, ElementType type);
  Value narrow(Value wide, ElementType type);

  // Vectors.

  static int64_t lanesOf(Value vector);
  Value splat(Value scalar, int64_t lanes);
  Value pack(mlir::ValueRange scalars);
  Value element(Value vector, int64_t lane);
  Value slice(Value vector, int64_t first, int64_t lanes);
  /// The lanes of `x` and `y` in turn, starting from lane `first` of each.
  Value zip(Value x, Value y, int64_t first, int64_t lanes);
  Value sumOfLanes(Value vector);
  Value reinterpret(Value value, mlir::Type type);
  /// The lanes in which `first + lane * step` lies in [0, extent). Null means all of them.
  Value lanesWithin(Index first, int64_t step, const Size &extent, int64_t lanes);
  Value bothMasks(Value x, Value y);

  // Memory. An access is aligned to its size on a GPU, and to its element on the CPU.

  Value advance(Value pointer, Index count, int64_t bytesEach = 1);
  /// A vector of `count` pointers, `bytes` apart.
  Value spread(Value pointer, int64_t count, const Size &bytes);
  Value load(Value pointer, mlir::Type type);
  void store(Value pointer, Value value);
  /// Accesses to lanes that are `stride` elements apart. A lane outside `mask` reads zero.
  Value loadLanes(Value pointer, mlir::VectorType type, const Size &stride, Value mask);
  void storeLanes(Value pointer, Value vector, const Size &stride, Value mask);
  void prefetch(Value pointer);

protected:
  /// The function's entry block, where constants go.
  mlir::Block *entry = nullptr;

private:
  unsigned alignmentOf(mlir::Type type) const;
  /// A word on the stack, for lanes that are masked off.
  Value spareWord();
  struct StridedLanes {
    Value pointers, mask;
  };
  StridedLanes stridedLanes(Value pointer, mlir::VectorType type, const Size &stride, Value mask);
  Value pickLanes(Value pointer, mlir::VectorType type, int64_t stride, Value mask);

  llvm::DenseMap<mlir::Attribute, Value> constants;
  Value spare;
};

} // namespace conv
