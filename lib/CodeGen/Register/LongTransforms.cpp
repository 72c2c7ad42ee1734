// The emitter of long transforms, for every target: see conv/Schedule/LongTransform.h.
//
// A pass takes each line to its points, and turns point p of the line in column c by the angle
// -2 pi c p / (radix * span). The pixels' transform is the transpose of all that.
#include "conv/CodeGen/Gpu.h"
#include "conv/CodeGen/Kernel.h"
#include "conv/Plan/LongSpectra.h"
#include "conv/Problem/Error.h"
#include "conv/Schedule/LongTransform.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>
#include <numbers>

namespace conv {
namespace {

class LongTransformEmitter {
public:
  LongTransformEmitter(Kernel &k, Factor factor, const LongTransformSchedule &schedule)
      : k(k), nest(k.nest), schedule(schedule), factor(factor), tile(nest) {
    k.derive(tile);
    tile = k.placed(tile, schedule.tiles, k.block);
  }

  void emit() {
    for (size_t done = 0; done <= last; ++done) {
      size_t pass = isInverse ? last - done : done;
      if (done > 0 && k.target.isGpu())
        gpu::syncBlock(k);
      LinearProgram program = programOf(pass);
      k.loop(k.target.isGpu() ? k.thread : Index(0),
             ceilDiv(schedule.linesOf(pass), schedule.lanes), schedule.threads, {},
             [&](Index item, const Values &) {
               transformLine(pass, program, item * schedule.lanes);
               return Values();
             });
    }
  }

private:
  struct Phase {
    Value re, im;
  };

  /// The taps are conjugated, and carry the weights of the inverse transform, in which all of the
  /// first pass's points but two stand for their mirror images too.
  LinearProgram programOf(size_t pass) const {
    int64_t radix = schedule.radices[pass];
    LinearProgram program = pass == 0
                                ? realFourierProgram(ceilDiv(positions, schedule.spanOf(0)), radix)
                                : complexFourierProgram(radix, radix);
    Terms &outputs = program.outputs;
    for (size_t i = 0; factor == Factor::Taps && i < outputs.size(); ++i)
      if (pass == 0)
        outputs[i] =
            outputs[i] * ((i < 2 || i + 2 >= outputs.size() ? 1.0 : 2.0) / schedule.length);
      else if (pass == last && i % 2 == 1)
        outputs[i] = outputs[i] * -1;
    if (pass == last && components == 3)
      outputs = withThreeComponents(outputs);
    return isInverse ? program.transposed() : program;
  }

  void transformLine(size_t pass, const LinearProgram &program, Index line) {
    bool isFirst = pass == (isInverse ? last : 0), isFinal = pass == (isInverse ? 0 : last);
    Values values;
    for (int64_t i = 0; i < static_cast<int64_t>(program.inputs); ++i)
      values.push_back(isFirst ? load(pass, line, i) : loadLocal(pass, localAt(pass, line, i)));
    if (isInverse && pass != last)
      turn(values, pass, line);
    values = program.run(
        values,
        [&](Value x, double by, Value sum) { return k.multiplyAdd(x, k.real(by, vector), sum); },
        [&](Value x, double by) { return by == 0 ? k.zero(vector) : k.scale(x, by); });
    if (!isInverse && pass != last)
      turn(values, pass, line);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      if (isFinal)
        store(pass, line, i, values[i]);
      else
        storeLocal(pass, localAt(pass, line, i), values[i]);
  }

  // Global memory: the tensor in the first pass, and the spectrum in the last.

  std::pair<Point, Lanes> placeOf(size_t pass, Index line, int64_t i) const {
    Point at = tile;
    AxisId axis = pass == 0 ? position : point;
    Index left = Index(schedule.linesOf(pass)) - line;
    if (pass == 0) {
      at[axis] = line + i * schedule.spanOf(0);
      left = Index(positions) - at[axis];
      at.isValid = at.isValid & (Index(0) < left);
    } else {
      at[axis] = line + i / components * schedule.linesOf(last);
      at[component] = i % components;
    }
    return {at, {axis, schedule.lanes, left}};
  }

  Value load(size_t pass, Index line, int64_t i) {
    const View &view = nest.inputs[0];
    auto [at, lanes] = placeOf(pass, line, i);
    return k.widen(k.target.isGpu() ? k.loadRun(view, at, 1) : k.loadLanes(view, at, lanes),
                   view.type);
  }

  void store(size_t pass, Index line, int64_t i, Value values) {
    auto [at, lanes] = placeOf(pass, line, i);
    if (k.target.isGpu())
      return k.storeSums(at, {}, 0, values);
    k.storeLanes(at, lanes, k.finishLanes(at, lanes, values));
  }

  // Local memory. The values of a line are its real and imaginary parts in turn.

  Value localAt(size_t pass, Index line, int64_t i) {
    int64_t span = schedule.spanOf(pass), shortest = schedule.radices.back();
    auto padded = [&](Index place) { return place + place / shortest; };
    Index start = pass == last
                      ? line * (shortest + 1)
                      : padded(line / span * (span * schedule.radices[pass]) + line % span);
    return k.advance(k.local, start + padded(i / 2 * span) + i % 2 * schedule.planeValues(),
                     sizeof(float));
  }
  int64_t laneStride(size_t pass) const {
    return pass == last && schedule.lanes > 1 ? schedule.radices.back() + 1 : 1;
  }
  Value loadLocal(size_t pass, Value pointer) {
    return k.Code::loadLanes(pointer, vector, laneStride(pass), nullptr);
  }
  void storeLocal(size_t pass, Value pointer, Value values) {
    k.Code::storeLanes(pointer, values, laneStride(pass), nullptr);
  }

  // Turns of phase.

  Value times(Value x, Value y) { return mlir::arith::MulFOp::create(k.b, x, y); }

  Phase product(const Phase &x, const Phase &y) {
    Value real = k.scale(times(x.im, y.im), -1), imaginary = times(x.im, y.re);
    real = k.multiplyAdd(x.re, y.re, real);
    return {real, k.multiplyAdd(x.re, y.im, imaginary)};
  }

  /// By Taylor's series, which is short since no angle passes a quarter of a turn.
  Phase phaseOf(Value angle, double widest) {
    int64_t terms = 1;
    for (double rest = widest * widest / 2; rest > 1e-9; ++terms)
      rest *= widest * widest / ((2 * terms + 1) * (2 * terms + 2));
    Value square = times(angle, angle), one = k.real(1, vector), cosine = one, sine = one;
    for (int64_t n = 2 * terms; n > 0; n -= 2) {
      cosine = k.multiplyAdd(k.scale(square, -1.0 / (n * (n - 1))), cosine, one);
      sine = k.multiplyAdd(k.scale(square, -1.0 / (n * (n + 1))), sine, one);
    }
    return {cosine, times(sine, angle)};
  }

  void turn(Values &values, size_t pass, Index line) {
    int64_t span = schedule.spanOf(pass), radix = schedule.radices[pass];
    Value first = mlir::arith::SIToFPOp::create(k.b, k.b.getF32Type(), (line % span).get(k, 32));
    Values lanes;
    for (int64_t lane = 0; lane < schedule.lanes; ++lane)
      lanes.push_back(k.real(static_cast<double>(lane), k.b.getF32Type()));
    Value columns = k.add(k.splat(first, schedule.lanes), k.pack(lanes));
    double step = (isInverse ? 2 : -2) * std::numbers::pi / (radix * span);

    // A power multiplies the error of its base, so each power of two that the series reaches starts
    // afresh.
    std::vector<Phase> phases(values.size() / 2);
    for (int64_t p = 1; p < std::ssize(phases); ++p) {
      int64_t high = static_cast<int64_t>(std::bit_floor<uint64_t>(p));
      if (p == high && 4 * p <= radix)
        phases[p] = phaseOf(k.scale(columns, step * p), 2 * std::numbers::pi * p / radix);
      else
        phases[p] = p == high ? product(phases[p / 2], phases[p / 2])
                              : product(phases[high], phases[p - high]);
      Phase turned = product({values[2 * p], values[2 * p + 1]}, phases[p]);
      values[2 * p] = turned.re;
      values[2 * p + 1] = turned.im;
    }
  }

  Kernel &k;
  const Nest &nest;
  const LongTransformSchedule &schedule;
  Factor factor;
  Point tile;
  bool isInverse = factor == Factor::Pixels;
  size_t last = schedule.radices.size() - 1;
  AxisId position = nest.axesOf(Role::Position).front();
  AxisId point = nest.axesOf(Role::Point).front(), component = nest.axesOf(Role::Point).back();
  int64_t positions = nest[position].extent, components = nest[component].extent;
  mlir::VectorType vector = k.vectorOf(ElementType::F32, schedule.lanes);
};

} // namespace

Launch emitLongTransform(const KernelRequest &request, Factor factor) {
  LongTransformSchedule schedule(request.planned.nest, request.target);
  if (schedule.length > LongTransformSchedule::longestOn(request.target))
    refuse(request.target.name, " has no room for a transform of ", schedule.length, " positions");
  Launch launch{.blocks = schedule.tiles.length(),
                .threads = schedule.threads,
                .localBytes = schedule.localBytes()};
  // About 110 registers a thread hold a line of 32 complex values and its turns.
  Kernel k(request, launch, std::max<int64_t>(576 / schedule.threads, 1));
  if (request.target.isGpu())
    k.awaitEarlierKernels();
  LongTransformEmitter(k, factor, schedule).emit();
  return launch;
}

} // namespace conv
