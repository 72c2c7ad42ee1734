// A stencil with a tail, on a GPU. A thread stays at one point of the sums and takes several tiles
// in turn. The threads of a block then merge their sums, and the block stores one part.
#include "../Tail/Sums.h"
#include "ItemPoints.h"
#include "conv/Problem/Error.h"
#include "conv/Schedule/StencilTail.h"

namespace conv {
namespace {

class StencilTailEmitter : ItemPoints {
public:
  StencilTailEmitter(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order,
                     const StencilTail &fit)
      : ItemPoints(k, tiling, order), fit(fit), tail(k), place(fit.team, k.thread) {
    for (const Offsets &offsets : outputs)
      if (offsets[fit.vector.axis.index] % fit.vector.width == 0)
        runs[tail.sums.empty() ? Offsets() : seenBy(*tail.sums.front().view, offsets)].push_back(
            offsets);
  }

  void emit() {
    Index part = k.block / fit.keptTiles();
    Index kept = k.block % fit.keptTiles() * fit.team.across + place.across;
    Point start = advanced(Point(nest), fit.kept, kept);
    start.isValid = start.isValid & place.isUsed;
    Values state;
    for (size_t group = 0; group < runs.size(); ++group)
      state.append(tail.nothing(fit.vector.width));
    state = k.loop(0, fit.steps, 1, state, [&](Index step, const Values &before) {
      Point origin =
          advanced(start, fit.summed, (part * fit.steps + step) * fit.team.along + place.along);
      Condition exists = std::exchange(origin.isValid, true);
      return k.branch(exists, [&] { return finishTile(origin, before); }, [&] { return before; });
    });
    if (!state.empty())
      storeSums(start, part, state);
  }

private:
  Offsets seenBy(const View &view, Offsets offsets) const {
    for (AxisId axis : nest.allAxes())
      offsets[axis.index] = view.uses(axis) ? offsets[axis.index] : 0;
    return offsets;
  }

  Point advanced(Point point, const std::vector<ItemDigit> &digits, Index number) const {
    int64_t count = StencilTail::countOf(digits);
    point.isValid = point.isValid & (number < count);
    number = Index::min(number, count - 1);
    for (const ItemDigit &digit : digits) {
      point[digit.axis] =
          point[digit.axis] + number % digit.count * (digit.step * tiling.spanOf(digit.axis));
      number = number / digit.count;
    }
    return point;
  }

  auto lanesFrom(const Point &point) const {
    return [point, axis = fit.vector.axis](int64_t lane) {
      Point moved = point;
      moved[axis] = moved[axis] + lane;
      return moved;
    };
  }

  Point runAt(const Point &origin, const Offsets &offsets) const {
    Point point = shifted(origin, offsets);
    point.isValid = isInNest(point, /*parallel=*/true);
    return point;
  }

  /// The rounded result and the loads, widened. Runs that name the same elements share their load.
  Values argumentsAt(const Point &origin, const Offsets &first, const Values &sums) {
    Values run;
    for (Offsets offsets = first; std::ssize(run) < fit.vector.width;
         ++offsets[fit.vector.axis.index])
      run.push_back(sums[llvm::find(outputs, offsets) - outputs.begin()]);
    Point point = runAt(origin, first);
    Values arguments{
        k.widen(k.finishRun(point, along, point[fit.vector.axis], k.pack(run)), nest.output.type)};
    for (const View &view : present(nest.tail).loads) {
      Value &known = loaded[{&view, seenBy(view, first)}];
      if (!known)
        known = loadAlongWalk(k, view, along, fit.vector.width,
                              lanesFrom(shifted(origin, seenBy(view, first))));
      arguments.push_back(k.widen(known, view.type));
    }
    return arguments;
  }

  Values finishTile(Point origin, llvm::ArrayRef<Value> before) {
    k.derive(origin);
    Values sums = sumGpuItem(k, tiling, order, origin), state;
    // No load moves up past a store.
    std::map<Offsets, Values> arguments;
    for (const auto &[kept, members] : runs)
      for (const Offsets &offsets : members)
        arguments[offsets] = argumentsAt(origin, offsets, sums);
    for (const auto &[kept, members] : runs) {
      std::vector<Values> yielded;
      std::vector<Condition> valid;
      for (const Offsets &offsets : members) {
        Point point = runAt(origin, offsets);
        valid.push_back(k.isInBounds(nest.output, point));
        yielded.push_back(k.evaluate(*k.tail, arguments[offsets]));
        for (const TailSums::Entry &it : tail.elements)
          storeAlongWalk(k, *it.view, along, k.narrow(yielded.back()[it.yielded], it.view->type),
                         lanesFrom(point));
      }
      Values own(before.slice(state.size(), before.size() / runs.size()));
      state.append(tail.addedAll(own, yielded, valid));
    }
    return state;
  }

  void storeSums(const Point &start, Index part, llvm::ArrayRef<Value> state) {
    size_t words = state.size() / runs.size();
    int64_t bytes = fit.sharedBytes / std::ssize(runs);
    for (auto [group, members] : llvm::enumerate(runs)) {
      Values own(state.slice(group * words, words));
      if (!tail.sums.front().view->uses(fit.vector.axis))
        own = tail.folded(own);
      own =
          tail.mergedAcross(fit.team, k.advance(k.local, static_cast<int64_t>(group), bytes), own);
      Point point = shifted(start, members.first);
      point.isValid = point.isValid & (place.along < 1);
      for (const TailSums::Entry &it : tail.sums) {
        point[it.view->dims.back().index.terms.begin()->first] = part;
        storeAlongWalk(k, *it.view, along, tail.readOut(it, own), lanesFrom(point));
      }
    }
  }

  const StencilTail &fit;
  TailSums tail;
  TeamPlace place;
  Walk along{{fit.vector.axis}, {nest[fit.vector.axis].extent}};
  /// The first point of each run of the tile, by the point of the sums that it adds to.
  std::map<Offsets, std::vector<Offsets>> runs;
  std::map<std::pair<const View *, Offsets>, Value> loaded;
};

} // namespace

Launch emitStencilWithTail(const KernelRequest &request, const RegisterTiling &tiling,
                           const ItemOrder &order) {
  const Nest &nest = request.planned.nest;
  bool hasSums = present(nest.tail).kinds.back() != StoreKind::Element;
  StencilTail fit(nest, tiling, hasSums ? *nest.writtenViews().back() : View(), request.target);
  if (!fit.objection.empty())
    refuse("the launch cannot run its tail: ", fit.objection);
  Launch launch{.blocks = fit.keptTiles() * fit.units,
                .threads = fit.team.threads(),
                .localBytes = fit.sharedBytes};
  Kernel k(request, launch);
  k.awaitEarlierKernels();
  StencilTailEmitter(k, tiling, order, fit).emit();
  return launch;
}

} // namespace conv
