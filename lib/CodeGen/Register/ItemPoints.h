// What the emitters of stencils, copies and sums share: see conv/Schedule/RegisterTiling.h.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/RegisterTiling.h"

namespace conv {

/// How far a point of a tile lies from the tile's first, by axis.
using Offsets = Extents;

/// The points of a tile, and the elements that they name.
class ItemPoints {
public:
  ItemPoints(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order);

protected:
  static Offsets joined(Offsets first, const Offsets &second);
  Point stepOrigin(Point point, Index step) const;
  Point shifted(Point point, const Offsets &offsets) const;
  /// Whether the last tile, which may overhang, has this point on its parallel or other axes.
  Condition isInNest(const Point &point, bool parallel) const;
  /// Equal for the points of a tile that name the same element of an input.
  Extents elementAt(size_t input, const Offsets &offsets) const;

  Kernel &k;
  const Nest &nest;
  const RegisterTiling &tiling;
  const ItemOrder &order;
  std::vector<Offsets> outputs, terms;
  /// A plain copy moves its bits as they are.
  bool isPlainCopy;

private:
  /// The points of a tile along its parallel axes, or along the others.
  std::vector<Offsets> offsetsOf(bool parallel) const;
};

/// Each sums and stores the tile at `origin`.
void emitGpuItem(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order,
                 const Point &origin);
void emitCpuItem(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order,
                 const Point &origin);
/// The sums alone, in the order of the tile's points.
Values sumGpuItem(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order,
                  const Point &origin);
Launch emitStencilWithTail(const KernelRequest &request, const RegisterTiling &tiling,
                           const ItemOrder &order);

} // namespace conv
