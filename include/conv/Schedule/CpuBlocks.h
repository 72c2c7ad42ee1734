// How the CPU runs a block (see conv/Schedule/Blocking.h), and what that costs.
//
// A step's products fall into groups that share no element. Within a group, one input stays in
// registers while the other streams past it. A group that reads only padding is skipped. Along one
// axis the first and last blocks have code of their own, so that those between check no bounds.
// Where the items pass through a large tensor from end to end, each prefetches its share of it.
#pragma once

#include "conv/Schedule/Blocking.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Rates.h"

namespace conv {

struct CpuBlockShape {
  /// The block of one group.
  Blocking group;
  size_t streamedInput = 0;
  std::optional<AxisId> peeledAxis;
  /// In a copy, the axis along which each lane's elements are loaded as a vector, and transposed.
  std::optional<AxisId> transposedAxis;

  CpuBlockShape(const Nest &nest, const Blocking &blocking);

  /// Whether a dimension has one index throughout a group.
  bool isUniform(const Dimension &dim) const;
};

class CpuBlockModel {
public:
  CpuBlockModel(const Nest &nest, const Target &target, const Rates &rates);

  double clocks(const Blocking &blocking) const;
  /// The tasks that the items are dealt into.
  int64_t tasks(const Blocking &blocking) const;
  /// How many bytes ahead of the items `view` is prefetched, if it is.
  std::optional<int64_t> leadOf(const View &view, const Blocking &blocking) const;

private:
  struct Work {
    double arithmetic = 0, accesses = 0;
  };

  Work accessesTo(const View &view, const Blocking &blocking, const CpuBlockShape &shape) const;
  /// The points of each axis that one item spans.
  Extents spansOf(const Blocking &blocking) const;
  double cacheClocksPerItem(const View &view, const Blocking &blocking) const;

  const Nest &nest;
  const Target &target;
  const decltype(Rates::cpuBlock) &rates;
  std::vector<AxisId> fastestFirst;
  /// With their dimensions by rising stride.
  std::vector<View> inputs;
  View output;
};

} // namespace conv
