// How the CPU runs a tile (see conv/Schedule/RegisterTiling.h), and what that costs.
//
// A step's products fall into groups that share no element. Within a group, one input stays in
// registers while the other streams past it. A group that reads only padding is skipped. Along one
// axis the first and last tiles have code of their own, so that those between check no bounds.
// Where the items pass through a large tensor from end to end, each prefetches its share of it.
#pragma once

#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Rates.h"
#include "conv/Schedule/RegisterTiling.h"

namespace conv {

struct CpuRegisterShape {
  /// The tile of one group.
  RegisterTiling group;
  size_t streamedInput = 0;
  std::optional<AxisId> peeledAxis;
  /// In a copy, the axis along which each lane's elements are loaded as a vector, and transposed.
  std::optional<AxisId> transposedAxis;

  CpuRegisterShape(const Nest &nest, const RegisterTiling &tiling);

  /// Whether a dimension has one index throughout a group.
  bool isUniform(const Dimension &dim) const;
};

class CpuRegisterModel {
public:
  CpuRegisterModel(const Nest &nest, const Target &target, const Rates &rates);

  double clocks(const RegisterTiling &tiling) const;
  /// The tasks that the items are dealt into.
  int64_t tasks(const RegisterTiling &tiling) const;
  /// How many bytes ahead of the items `view` is prefetched, if it is.
  std::optional<int64_t> leadOf(const View &view, const RegisterTiling &tiling) const;

private:
  struct Work {
    double arithmetic = 0, accesses = 0;
  };

  Work accessesTo(const View &view, const RegisterTiling &tiling,
                  const CpuRegisterShape &shape) const;
  /// The points of each axis that one item spans.
  Extents spansOf(const RegisterTiling &tiling) const;
  double cacheClocksPerItem(const View &view, const RegisterTiling &tiling) const;

  /// As it is given, and at the typical size.
  Nest general, nest;
  const Target &target;
  const decltype(Rates::cpuRegisterTile) &rates;
  std::vector<AxisId> fastestFirst;
  /// With their dimensions by rising stride.
  std::vector<View> inputs;
  View output;
};

} // namespace conv
