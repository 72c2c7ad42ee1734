// The emitter of transforms, for every target: see conv/Schedule/TransformSchedule.h. Each value is
// a vector: of one element on a GPU, and of neighbouring tiles on the CPU.
#include "conv/CodeGen/Gpu.h"
#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/TransformSchedule.h"

namespace conv {
namespace {

/// The pass down a tile's columns touches the tensor, and the pass along its rows the spectrum.
enum Pass : uint8_t { Columns, Rows };

class TransformEmitter {
public:
  TransformEmitter(Kernel &k, const Transform &transform, const TransformSchedule &schedule)
      : k(k), nest(k.nest), schedule(schedule), programs(transform.passesOf(nest)),
        positions(nest.axesOf(Role::Position)), points(nest.axesOf(Role::Point)),
        first(transform.factor == Factor::Pixels ? Rows : Columns),
        second(first == Rows ? Columns : Rows),
        vector(k.vectorOf(ElementType::F32, schedule.lanes)) {}

  void emitInRegisters(const Point &tile) {
    Values between(schedule.tilePitch);
    for (int64_t line = 0; line < linesOf(first); ++line)
      for (auto [i, value] : llvm::enumerate(transformed(tile, line)))
        between[placeOf(first, line, i).constantPart()] = value;
    std::vector<Values> results(linesOf(second));
    for (int64_t line = 0; line < linesOf(second); ++line)
      results[line] =
          finished([&](size_t i) { return between[placeOf(second, line, i).constantPart()]; });

    // Neighbouring columns are often neighbours in the tensor, and are then stored together.
    Walk across;
    if (k.target.isGpu() && second == Columns && positions.size() > 1)
      across = {{positions[1]}, {schedule.columns}};
    int64_t width = runWidth(nest, nest.output, across, 4);
    for (size_t i = 0; i < results.front().size(); ++i)
      for (int64_t line = 0; line < linesOf(second); line += width) {
        Value run = results[line][i];
        if (width > 1)
          run = k.pack(llvm::map_to_vector(llvm::seq(line, line + width), [&](int64_t column) {
            return k.element(results[column][i], 0);
          }));
        store(at(tile, second, line, i), run, across, line);
      }
  }

  /// `forEachLine` shares out the lines of a pass, and names the tile and its place in local
  /// memory.
  void emitThroughMemory(const auto &forEachLine) {
    auto localAt = [&](Index slot, Index place) {
      return k.advance(k.local, slot * schedule.tilePitch + place, schedule.lanes * sizeof(float));
    };
    forEachLine(first, linesOf(first), [&](const Point &tile, Index slot, Index line) {
      for (auto [i, value] : llvm::enumerate(transformed(tile, line)))
        k.store(localAt(slot, placeOf(first, line, i)), value);
    });
    if (k.target.isGpu())
      gpu::syncBlock(k);
    forEachLine(second, linesOf(second), [&](const Point &tile, Index slot, Index line) {
      Values results = finished(
          [&](size_t i) { return k.load(localAt(slot, placeOf(second, line, i)), vector); });
      for (auto [i, value] : llvm::enumerate(results))
        store(at(tile, second, line, i), value, {}, 0);
    });
  }

  Point tileAt(Index number) {
    Point tile(nest);
    k.derive(tile);
    tile.isValid = number < schedule.tiles.length() / schedule.lanes;
    return k.placed(tile, schedule.tiles, number, schedule.lanes);
  }

private:
  int64_t linesOf(Pass pass) const { return pass == Columns ? schedule.columns : schedule.rows; }

  /// Where value `i` of a line lies between the passes.
  Index placeOf(Pass pass, Index line, int64_t i) const {
    Index other = i / schedule.components;
    return (pass == Rows ? line : other) * schedule.rowPitch + (pass == Rows ? other : line) +
           i % schedule.components * schedule.columns;
  }

  /// The point of value `i` of a line, in the tensor or in the spectrum.
  Point at(Point tile, Pass pass, Index line, int64_t i) const {
    if (pass == Columns) {
      tile[positions.back()] = line;
      tile[positions.front()] = i;
      return tile;
    }
    tile[points.front()] = line;
    for (size_t digit = points.size(); digit-- > 1; i /= nest[points[digit]].extent)
      tile[points[digit]] = i % nest[points[digit]].extent;
    return tile;
  }

  Lanes lanesAt(const Point &point) const {
    if (schedule.lanes == 1)
      return {};
    AxisId axis = schedule.tiles.inner();
    return {axis, schedule.lanes, Index(nest[axis].extent) - point[axis]};
  }

  /// Each point of a tile is a stream of its own, and a CPU follows only a few unaided.
  void prefetchAhead(const View &view, const Point &point) {
    constexpr int64_t kBytesAhead = 256;
    if (schedule.lanes > 1 && view.strideOf(schedule.tiles.inner()) == 1)
      k.prefetch(k.advance(k.pointerTo(view, point), kBytesAhead));
  }

  Values run(Pass pass, llvm::function_ref<Value(size_t)> input) {
    const LinearProgram &program = programs.at(pass);
    Values inputs;
    for (size_t i = 0; i < program.inputs; ++i)
      inputs.push_back(input(i));
    return program.run(
        inputs,
        [&](Value x, double factor, Value sum) {
          return k.multiplyAdd(x, k.real(factor, vector), sum);
        },
        [&](Value x, double factor) { return factor == 0 ? k.zero(vector) : k.scale(x, factor); });
  }

  Values transformed(const Point &tile, Index line) {
    const View &view = nest.inputs[0];
    return run(first, [&](size_t i) {
      Point point = at(tile, first, line, i);
      prefetchAhead(view, point);
      return k.widen(k.target.isGpu() ? k.loadRun(view, point, 1)
                                      : k.loadLanes(view, point, lanesAt(point)),
                     view.type);
    });
  }

  Values finished(llvm::function_ref<Value(size_t)> input) { return run(second, input); }

  void store(const Point &point, Value values, const Walk &along, Index position) {
    if (k.target.isGpu())
      return k.storeSums(point, along, position, values);
    prefetchAhead(nest.output, point);
    k.storeLanes(point, lanesAt(point), k.finishLanes(point, lanesAt(point), values));
  }

  Kernel &k;
  const Nest &nest;
  const TransformSchedule &schedule;
  std::array<LinearProgram, 2> programs;
  std::vector<AxisId> positions, points;
  Pass first, second;
  mlir::VectorType vector;
};

using LineBody = llvm::function_ref<void(const Point &, Index, Index)>;

void emitOnCpu(Kernel &k, TransformEmitter &emitter, const TransformSchedule &schedule) {
  Size count = schedule.tiles.length() / schedule.lanes;
  Index start = k.block * schedule.tilesPerBlock;
  k.loop(Index::min(Index(count) - start, schedule.tilesPerBlock), [&](Index number) {
    Point tile = emitter.tileAt((start + number).knownIn({0, count - 1}));
    if (schedule.isInRegisters)
      return emitter.emitInRegisters(tile);
    emitter.emitThroughMemory([&](Pass, int64_t lines, LineBody body) {
      k.loop(lines, [&](Index line) { body(tile, 0, line); });
    });
  });
}

void emitOnGpu(Kernel &k, TransformEmitter &emitter, const TransformSchedule &schedule) {
  int64_t slots = schedule.tilesPerBlock;
  Size count = schedule.tiles.length();
  Index start = k.block * slots;
  k.awaitEarlierKernels();
  if (schedule.isInRegisters)
    return k.when(start + k.thread < count, [&] {
      emitter.emitInRegisters(emitter.tileAt((start + k.thread).knownIn({0, count - 1})));
    });
  emitter.emitThroughMemory([&](Pass pass, int64_t lines, LineBody body) {
    bool followsLines = pass == Columns && schedule.threadsFollowColumns;
    k.loop(k.thread, slots * lines, schedule.threads, {}, [&](Index item, const Values &) {
      Index slot = followsLines ? item / lines : item % slots;
      body(emitter.tileAt(start + slot), slot, followsLines ? item % lines : item / slots);
      return Values();
    });
  });
}

} // namespace

Launch emitTransform(const KernelRequest &request, const Transform &transform) {
  TransformSchedule schedule(request.planned.nest, transform, request.target);
  Launch launch{.blocks = schedule.blocks(),
                .threads = schedule.threads,
                .localBytes = schedule.localBytes(request.target)};
  // 128 registers a thread hold a line of 32 complex values.
  Kernel k(request, launch, std::max<int64_t>(512 / schedule.threads, 1));
  TransformEmitter emitter(k, transform, schedule);
  (request.target.isGpu() ? emitOnGpu : emitOnCpu)(k, emitter, schedule);
  return launch;
}

} // namespace conv
