// What the emitters of stencils, copies and sums share: see conv/Schedule/Blocking.h.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/Blocking.h"

namespace conv {

/// How far a point of a block lies from the block's first, by axis.
using Offsets = Extents;

/// The points of a block, and the elements that they name.
class BlockPoints {
public:
  BlockPoints(Kernel &k, const Blocking &blocking, const ItemOrder &order);

protected:
  static Offsets joined(Offsets first, const Offsets &second);
  Point stepOrigin(Point point, Index step) const;
  Point shifted(Point point, const Offsets &offsets) const;
  /// Whether the last block, which may overhang, has this point on its parallel or other axes.
  Condition isInNest(const Point &point, bool parallel) const;
  /// Equal for the points of a block that name the same element of an input.
  Extents elementAt(size_t input, const Offsets &offsets) const;

  Kernel &k;
  const Nest &nest;
  const Blocking &blocking;
  const ItemOrder &order;
  std::vector<Offsets> outputs, terms;
  /// A plain copy moves its bits as they are.
  bool isPlainCopy;

private:
  /// The points of a block along its parallel axes, or along the others.
  std::vector<Offsets> offsetsOf(bool parallel) const;
};

/// Each sums and stores the block at `origin`.
void emitGpuBlock(Kernel &k, const Blocking &blocking, const ItemOrder &order, const Point &origin);
void emitCpuBlock(Kernel &k, const Blocking &blocking, const ItemOrder &order, const Point &origin);

} // namespace conv
