// A copy or a sum through shared memory: see conv/Schedule/Transposition.h.
#include "conv/Schedule/Transposition.h"

#include "conv/CodeGen/Gpu.h"
#include "conv/CodeGen/Kernel.h"

#include <ranges>

namespace conv {
namespace {

class BoxCopy {
public:
  BoxCopy(Kernel &k, const Transposition &schedule) : k(k), schedule(schedule), origin(k.nest) {
    Index number = k.block;
    Walk order = Walk::through(k.nest, k.nest.axesOf(Role::Batch), k.nest.output);
    for (AxisId axis : std::views::reverse(order.axes)) {
      int64_t size = schedule.box[axis.index], count = ceilDiv(k.nest[axis].extent.typical(), size);
      origin[axis] = number % count * size;
      number = number / count;
    }
  }

  void read() const {
    const BoxPass &pass = schedule.reading;
    std::vector<Access> accesses = accessesOf(pass);
    Values runs = k.nest.volumeOf(Role::Reduction) == 1
                      ? llvm::map_to_vector(accesses, [&](const Access &it) { return load(it); })
                      : sum(accesses);
    for (size_t round = 0; round < runs.size(); ++round)
      k.when(accesses[round].isUsed,
             [&] { k.store(sharedAt(accesses[round].number * pass.width), runs[round]); });
  }

  void write(bool finishes) const {
    const BoxPass &pass = schedule.writing;
    for (const Access &access : accessesOf(pass))
      k.when(access.isUsed, [&] {
        Value run = k.pack(elementsOf(access));
        if (finishes)
          run = k.finishRun(access.point, pass.along, access.position, k.widen(run, schedule.type));
        k.storeRun(k.placed(access.point, pass.along, access.position), run);
      });
  }

private:
  /// One of a thread's accesses to global memory.
  struct Access {
    Index number;
    Condition isUsed;
    /// With the axes across set, and where they lead in shared memory.
    Point point;
    Index element;
    /// Along the pass: in the box, and in the tensor.
    Index place, position;
  };

  std::vector<Access> accessesOf(const BoxPass &pass) const {
    std::vector<Access> accesses;
    int64_t count = pass.accesses(), perRun = pass.run / pass.width;
    AxisId cut = pass.along.axes.front();
    for (int64_t first = 0; first < count; first += Transposition::kThreads) {
      Index number = k.thread + first, rest = number / perRun;
      Access access{number, number < count, origin};
      access.place = number % perRun * pass.width;
      access.position = origin[cut] * (pass.run / schedule.box[cut.index]) + access.place;
      access.point.isValid = access.isUsed;
      for (AxisId axis : std::views::reverse(pass.across.axes)) {
        Index digit = rest % schedule.box[axis.index];
        rest = rest / schedule.box[axis.index];
        access.point[axis] = origin[axis] + digit;
        access.point.isValid = access.point.isValid & (access.point[axis] < k.nest[axis].extent);
        access.element = access.element + digit * schedule.pitches[axis.index];
      }
      accesses.push_back(access);
    }
    return accesses;
  }

  Value load(const Access &access, const Walk &terms = {}, Index term = 0) const {
    Point point = k.placed(access.point, schedule.reading.along, access.position);
    return k.loadRun(k.nest.inputs[0], k.placed(point, terms, term), schedule.reading.width);
  }

  Values sum(const std::vector<Access> &accesses) const {
    Walk terms = reductionWalk(k.nest);
    Values zeros(accesses.size(), k.zero(k.vectorOf(schedule.type, schedule.reading.width)));
    return k.loop(0, terms.length(), 1, zeros, [&](Index term, Values sums) {
      Values runs =
          llvm::map_to_vector(accesses, [&](const Access &it) { return load(it, terms, term); });
      for (auto [sum, run] : llvm::zip(sums, runs))
        sum = k.add(sum, k.widen(run, k.nest.inputs[0].type));
      return sums;
    });
  }

  Value sharedAt(Index element) const {
    Index byte = element * bytesOf(schedule.type);
    if (schedule.bytesBetweenGaps > 0)
      byte = byte + byte / schedule.bytesBetweenGaps * kFullAlignment;
    return k.advance(k.local, byte);
  }

  /// Unless the access wraps, its elements lie evenly between the same two gaps.
  Values elementsOf(const Access &access) const {
    const BoxPass &pass = schedule.writing;
    auto pointerTo = [&](Index place) {
      Index element = access.element;
      for (AxisId axis : std::views::reverse(pass.along.axes)) {
        element = element + place % schedule.box[axis.index] * schedule.pitches[axis.index];
        place = place / schedule.box[axis.index];
      }
      return sharedAt(element);
    };
    Value first = pointerTo(access.place);
    int64_t pitch = schedule.pitches[pass.along.inner().index] * bytesOf(schedule.type);
    Values elements;
    for (int64_t lane = 0; lane < pass.width; ++lane)
      elements.push_back(
          k.load(pass.wraps() ? pointerTo(access.place + lane) : k.advance(first, lane * pitch),
                 k.typeOf(schedule.type)));
    return elements;
  }

  Kernel &k;
  const Transposition &schedule;
  Point origin;
};

} // namespace

Launch emitTransposition(const KernelRequest &request, const Transposition &schedule) {
  const Nest &nest = request.planned.nest;
  Launch launch{.blocks = schedule.blocks(nest),
                .threads = Transposition::kThreads,
                .localBytes = schedule.sharedBytes()};
  Kernel k(request, launch);
  BoxCopy copy(k, schedule);
  k.awaitEarlierKernels();
  copy.read();
  gpu::syncBlock(k);
  copy.write(/*finishes=*/!request.epilogue.empty() || schedule.type != nest.output.type);
  return launch;
}

} // namespace conv
