// A tile on the CPU, where each value is a vector along the lane axis: see
// conv/Schedule/CpuRegisters.h.
#include "../CPU/Transpose.h"
#include "ItemPoints.h"
#include "conv/Schedule/CpuRegisters.h"

namespace conv {
namespace {

class CpuItemEmitter : ItemPoints {
public:
  CpuItemEmitter(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order)
      : ItemPoints(k, tiling, order), shape(nest, tiling) {
    for (const Offsets &term : terms)
      for (auto [sum, output] : llvm::enumerate(outputs)) {
        Offsets at = joined(term, output), group = at;
        for (AxisId axis : nest.allAxes())
          group[axis.index] = shape.group.sizeOf(axis) == 1 ? at[axis.index] : 0;
        groups[group].emplace(elementAt(shape.streamedInput, at), Product{at, sum});
      }
  }

  /// With a peeled axis, each of three copies of the tile knows the range of its origin.
  void emit(Point origin) {
    if (!shape.peeledAxis)
      return emitRegisterTile(origin);
    AxisId axis = *shape.peeledAxis;
    Index start = origin[axis];
    int64_t span = tiling.spanOf(axis);
    Size last = (nest[axis].extent - 1) / span * span;
    auto emitFor = [&](const SizeRange &starts) {
      Size count = mostOf(starts.high - starts.low + 1, 0);
      if (count != 0)
        k.when((start - starts.low).isWithin(count), [&] {
          origin[axis] = start.knownIn(starts);
          emitRegisterTile(origin);
        });
    };
    emitFor({0, 0});
    emitFor({span, last - span});
    emitFor({mostOf(last, span), last});
  }

private:
  struct Product {
    Offsets at;
    size_t sum;
  };
  /// In the order of the streamed input's elements.
  using Group = std::multimap<Extents, Product>;

  void emitRegisterTile(const Point &origin) {
    if (isPlainCopy)
      return store(origin, llvm::map_to_vector(
                               outputs, [&](const Offsets &at) { return valueOf(0, origin, at); }));

    Size parts = nest.volumeOf(Role::Split), share = ceilDiv(order.steps.length(), parts);
    Index first = parts != 1 ? origin[nest.axesOf(Role::Split).front()] * share : 0;
    Index end = Index::min(first + share, order.steps.length());
    int64_t round = std::max<int64_t>(kLongestCpuChain / std::ssize(terms), 1);
    if (isKnownAtMost(share, round))
      return store(origin, sumOf(origin, first, end));
    store(origin, k.loop(first, end, round, zeros(), [&](Index start, Values totals) {
      Values sums = sumOf(origin, start, Index::min(start + round, end));
      for (auto [total, sum] : llvm::zip(totals, sums))
        total = k.add(total, sum);
      return totals;
    }));
  }

  Values zeros() {
    Values sums(outputs.size(), k.zero(k.vectorOf(nest.sumType(), tiling.lanes)));
    return sums;
  }

  Values sumOf(const Point &origin, Index first, Index end) {
    return k.loop(first, end, 1, zeros(), [&](Index step, Values sums) {
      Point start = stepOrigin(origin, step);
      for (const auto &[offsets, group] : groups)
        sums = k.branch(
            addsAnything(shifted(start, offsets)), [&] { return accumulate(start, group, sums); },
            [&] { return sums; });
      return sums;
    });
  }

  /// Whether the group at `point` is part of the nest, and is not all padding.
  Condition addsAnything(const Point &point) const {
    Condition holds = isInNest(point, /*parallel=*/false);
    for (const View &view : nest.inputs)
      for (const Dimension &dim : view.dims)
        if (shape.isUniform(dim))
          holds = holds & point.evaluate(dim.index).isWithin(dim.extent);
    return holds;
  }

  Values accumulate(const Point &origin, const Group &group, Values sums) {
    loaded.clear();
    for (const auto &[element, product] : group) {
      Values factors;
      for (size_t input = 0; input < nest.inputs.size(); ++input)
        factors.push_back(valueOf(input, origin, product.at));
      if (llvm::is_contained(factors, Value()))
        continue;
      Condition counts;
      for (AxisId axis : nest.axesOf(Role::Reduction))
        if (shape.group.sizeOf(axis) > 1)
          counts = counts & (origin[axis] + product.at[axis.index] < nest[axis].extent);
      Value &sum = sums[product.sum];
      Value added =
          factors.size() == 1 ? k.add(sum, factors[0]) : k.multiplyAdd(factors[0], factors[1], sum);
      sum = k.select(counts, added, sum);
    }
    return sums;
  }

  Lanes lanesAt(const Point &point, bool stopsAtEnd) const {
    Lanes lanes{tiling.laneAxis, tiling.lanes};
    if (lanes.axis && stopsAtEnd)
      lanes.count = Index(nest[*lanes.axis].extent) - point[*lanes.axis];
    return lanes;
  }

  bool sumsAcrossLanes() const { return tiling.laneAxis && !nest[*tiling.laneAxis].isParallel(); }

  /// An input at a point of the tile, or null for a factor that is known to be padding. Points
  /// that name the same element share one load.
  Value valueOf(size_t input, const Point &origin, Offsets offsets) {
    int64_t place =
        shape.transposedAxis ? std::exchange(offsets[shape.transposedAxis->index], 0) : 0;
    Extents element = elementAt(input, offsets);
    if (tiling.laneAxis && sumsAcrossLanes())
      element.push_back(offsets[tiling.laneAxis->index]);
    Values &values = loaded[element];
    const View &view = nest.inputs[input];
    if (values.empty())
      values = shape.transposedAxis && tiling.laneAxis
                   ? loadTransposed(view, shifted(origin, offsets), *shape.transposedAxis,
                                    *tiling.laneAxis)
                   : Values{load(view, shifted(origin, offsets))};
    return values[place];
  }

  Value load(const View &view, const Point &point) {
    if (nest.inputs.size() > 1 && k.isInBounds(view, point, tiling.laneAxis).isNever())
      return nullptr;
    Value stored = k.loadLanes(view, point, lanesAt(point, sumsAcrossLanes()));
    return isPlainCopy ? stored : k.widen(stored, view.type);
  }

  Values loadTransposed(const View &view, Point point, AxisId contiguous, AxisId laneAxis) {
    Lanes along{contiguous, tiling.lanes, tiling.sizeOf(contiguous)};
    Values lines;
    for (int64_t lane = 0; lane < tiling.lanes; ++lane) {
      lines.push_back(k.loadLanes(view, point, along));
      point[laneAxis] = point[laneAxis] + 1;
    }
    return transposed(k, lines);
  }

  void store(const Point &origin, const Values &sums) {
    for (auto [offsets, sum] : llvm::zip(outputs, sums)) {
      Point point = shifted(origin, offsets);
      point.isValid = isInNest(point, /*parallel=*/true);
      Lanes lanes = sumsAcrossLanes() ? Lanes{} : lanesAt(point, /*stopsAtEnd=*/true);
      Value total = sumsAcrossLanes() ? k.sumOfLanes(sum) : sum;
      k.storeLanes(point, lanes, isPlainCopy ? total : k.finishLanes(point, lanes, total));
    }
  }

  CpuRegisterShape shape;
  /// By the offsets of their first points.
  std::map<Offsets, Group> groups;
  std::map<Extents, Values> loaded;
};

} // namespace

void emitCpuItem(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order,
                 const Point &origin) {
  CpuItemEmitter(k, tiling, order).emit(origin);
}

} // namespace conv
