// A tile on a GPU, where each value is a scalar of one thread.
#include "ItemPoints.h"

namespace conv {
namespace {

class GpuItemEmitter : ItemPoints {
public:
  using ItemPoints::ItemPoints;

  void emit(const Point &origin) {
    if (isPlainCopy)
      return store(origin, llvm::map_to_vector(
                               outputs, [&](const Offsets &at) { return valueOf(0, origin, at); }));
    store(origin, sumsAt(origin));
  }

  Values sumsAt(const Point &origin) {
    // The parts of a split take the steps in turn, so that neighbours read the same lines.
    Size parts = nest.volumeOf(Role::Split);
    Index part = parts != 1 ? origin[nest.axesOf(Role::Split).front()] : 0;
    Values zeros(outputs.size(), k.zero(k.typeOf(nest.sumType())));
    return k.loop(part, order.steps.length(), parts, zeros, [&](Index step, Values sums) {
      accumulate(stepOrigin(origin, step), sums);
      return sums;
    });
  }

private:
  /// An input at a point of the tile, or null for a factor that is known to be padding. Points
  /// that name the same element share one load.
  Value valueOf(size_t input, const Point &origin, Offsets offsets) {
    const View &view = nest.inputs[input];
    VectorAccess vector = VectorAccess::widest(nest, view).within(tiling);
    int64_t lane = vector.width > 1 ? offsets[vector.axis.index] % vector.width : 0;
    if (lane > 0)
      offsets[vector.axis.index] -= lane;
    Values &values = loaded[elementAt(input, offsets)];
    if (values.empty())
      values = load(view, shifted(origin, offsets), vector.width);
    return values[lane];
  }

  Values load(const View &view, const Point &point, int64_t width) {
    if (nest.inputs.size() > 1 && k.isInBounds(view, point).isNever())
      return Values(width);
    Value run = k.loadRun(view, point, width);
    if (!isPlainCopy)
      run = k.widen(run, view.type);
    return llvm::map_to_vector(llvm::seq(width),
                               [&](int64_t lane) { return k.element(run, lane); });
  }

  void accumulate(const Point &origin, Values &sums) {
    for (const Offsets &term : terms) {
      Condition counts = isInNest(shifted(origin, term), /*parallel=*/false);
      for (auto [output, sum] : llvm::zip(outputs, sums)) {
        Values factors;
        for (size_t input = 0; input < nest.inputs.size(); ++input)
          factors.push_back(valueOf(input, origin, joined(term, output)));
        if (llvm::is_contained(factors, Value()))
          continue;
        Value added = factors.size() == 1 ? k.add(sum, factors[0])
                                          : k.multiplyAdd(factors[0], factors[1], sum);
        sum = k.select(counts, added, sum);
      }
    }
  }

  void store(const Point &origin, const Values &sums) {
    VectorAccess vector = VectorAccess::widest(nest, nest.output).within(tiling);
    Walk along;
    if (vector.width > 1)
      along = {{vector.axis}, {nest[vector.axis].extent}};
    for (Offsets offsets : outputs) {
      if (vector.width > 1 && offsets[vector.axis.index] % vector.width != 0)
        continue;
      Point point = shifted(origin, offsets);
      point.isValid = isInNest(point, /*parallel=*/true);
      Values run;
      for (int64_t lane = 0; lane < vector.width; ++lane) {
        if (lane > 0)
          ++offsets[vector.axis.index];
        run.push_back(sums[llvm::find(outputs, offsets) - outputs.begin()]);
      }
      if (isPlainCopy)
        k.storeRun(point, k.pack(run));
      else
        k.storeSums(point, along, vector.width > 1 ? point[vector.axis] : 0, k.pack(run));
    }
  }

  std::map<Extents, Values> loaded;
};

} // namespace

void emitGpuItem(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order,
                 const Point &origin) {
  GpuItemEmitter(k, tiling, order).emit(origin);
}

Values sumGpuItem(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order,
                  const Point &origin) {
  return GpuItemEmitter(k, tiling, order).sumsAt(origin);
}

} // namespace conv
