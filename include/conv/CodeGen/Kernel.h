// What every emitter shares: the kernel's function, points of its nest, and accesses to its views.
#pragma once

#include "conv/CodeGen/Code.h"
#include "conv/Runtime/Executable.h"
#include "conv/Schedule/Tiling.h"
#include "mlir/IR/BuiltinOps.h"

namespace conv {

struct Transposition;

/// Two neighbouring launches that share no result may run side by side, as a pair.
enum class Pairing : uint8_t { None, First, Second };

/// One kernel to be written into `module`.
struct KernelRequest {
  mlir::ModuleOp module;
  mlir::Location location;
  std::string name;
  const Target &target;
  PlannedLaunch planned;
  size_t buffers;
  /// Empty if sums are stored as they are.
  mlir::Region &epilogue;
  Pairing pairing = Pairing::None;
  /// Wanted where the nest has them.
  mlir::Region *prologue = nullptr, *tail = nullptr;
};

/// A value for each axis of a nest.
class Point {
public:
  explicit Point(const Nest &nest) : indices(nest.axes.size()) {}

  Index &operator[](AxisId axis) { return indices[axis.index]; }
  const Index &operator[](AxisId axis) const { return indices[axis.index]; }
  Index evaluate(const Linear &linear) const;
  /// In elements.
  Index offsetIn(const View &view) const;

  /// Whether the point is part of the nest, and not past an edge that a tile overhangs.
  Condition isValid;

private:
  llvm::SmallVector<Index, 12> indices;
};

/// On the CPU: `width` lanes along `axis`, of which at most `count` are wanted.
struct Lanes {
  std::optional<AxisId> axis;
  int64_t width = 1;
  Index count = width;
};

/// One output tile, and the steps of the reduction that it is to sum.
struct Task {
  /// Its batch, phase and split axes are set.
  Point point;
  /// The numbers of its tile of rows and its tile of columns.
  std::array<Index, 2> tile;
  Index firstStep, endStep;
};

class Kernel : public Code {
public:
  /// Starts the function of `launch`, of which a multiprocessor should hold `resident` blocks.
  Kernel(const KernelRequest &request, const Launch &launch, int64_t resident = 1);

  const Nest &nest;
  Index block, thread;
  /// Shared memory, or the CPU thread's scratch.
  Value local;
  Values tensorMaps;
  mlir::Region *prologue, *tail;
  /// On NVIDIA, whether the cache is to evict the stored runs first.
  bool streamsStores = false;

  // Points.

  /// `point` at position `number * run` of `walk`, where `run` divides the walk's inner count.
  Point placed(Point point, const Walk &walk, Index number, int64_t run = 1);
  /// The positions of `walk` in the phase of `point`.
  Index lengthOf(const Walk &walk, const Point &point);
  /// Sets the repeat axis, and works out the derived axes from the phase axes.
  void derive(Point &point);
  Task taskOf(const Tiling &tiling, Index number);

  // Regions.

  /// What `region` yields for `arguments`, which are vectors of one length.
  Values evaluate(mlir::Region &region, mlir::ValueRange arguments);
  /// `point`, with the axes of the nest's stretches set for its loads.
  Point stretched(Point point);
  /// `values`, or the fill where `point` lies past a stretch's constant edge.
  Value filled(const Point &point, Value values);

  // Views, on a GPU. A run's width must come from `runWidth`.

  /// The stored elements, or zeros where the point is invalid or out of bounds.
  Value loadRun(const View &view, const Point &point, int64_t width);
  void storeRun(const View &view, const Point &point, Value stored);
  void storeRun(const Point &point, Value stored) { storeRun(nest.output, point, stored); }
  /// Applies the epilogue to `sums`, which lie along `walk` from `position` on, and rounds them.
  Value finishRun(const Point &point, const Walk &walk, Index position, Value sums);
  /// Stores what `finishRun` gave, in runs as wide as the output allows.
  void storeFinished(const Point &point, const Walk &walk, Index position, Value stored);
  /// Does both. No load moves up past a store, so each call waits for its own operands.
  void storeSums(const Point &point, const Walk &walk, Index position, Value sums);

  // Views, on the CPU.

  Value loadLanes(const View &view, const Point &point, const Lanes &lanes);
  void storeLanes(const View &view, const Point &point, const Lanes &lanes, Value stored);
  void storeLanes(const Point &point, const Lanes &lanes, Value stored) {
    storeLanes(nest.output, point, lanes, stored);
  }
  Value finishLanes(const Point &point, const Lanes &lanes, Value sums);

  Value pointerTo(const View &view, const Point &point);
  /// Checks the dimensions of `view` that `except` does not move.
  Condition isInBounds(const View &view, const Point &point, std::optional<AxisId> except = {});

  /// Every GPU kernel calls this before it touches global memory.
  void awaitEarlierKernels();

private:
  void beginCpuFunction(const KernelRequest &request, const Launch &launch);
  void beginGpuFunction(const KernelRequest &request, const Launch &launch, int64_t resident);
  Value laneMask(const View &view, const Point &point, const Lanes &lanes);
  /// What `loadRun` and `loadLanes` give for the input that the prologue makes.
  Value prologueRun(const Prologue &made, const Point &point, int64_t width);
  Value prologueLanes(const Prologue &made, const Point &point, const Lanes &lanes);
  /// Runs the epilogue on vectors. `load` gives the stored elements of an operand.
  Value finish(Value sums, llvm::function_ref<Value(const View &)> load);

  mlir::Region &epilogue;
  Pairing pairing;
  Values buffers;
  Value turn;
  /// On the CPU and on AMD, one vector of zeros to read in the place of padding.
  Value zeros;
};

// The emitters. Each writes one kernel, and says how to launch it.
Launch emitRegisterTiles(const KernelRequest &request);
Launch emitTransposition(const KernelRequest &request, const Transposition &schedule);
Launch emitMap(const KernelRequest &request);
Launch emitTransform(const KernelRequest &request, const Transform &transform);
Launch emitLongTransform(const KernelRequest &request, Factor factor);
Launch emitCpuContraction(const KernelRequest &request, const Tile &tile);
Launch emitSimtContraction(const KernelRequest &request, const Tile &tile);
Launch emitHopperContraction(const KernelRequest &request, const Tile &tile);

} // namespace conv
