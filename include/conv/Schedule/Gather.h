// How the 128 threads of a warpgroup bring one input's part of a step into swizzled shared memory,
// where TMA cannot: through registers, with any strides, and transposed if need be.
//
// The part is a grid of lines by positions along them. A thread moves units of it. If the input is
// read along the lines, a unit is one load and one store. If it is read across them, a unit is 16
// bytes of each of a few lines: one load for each position, and one store for each line.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

/// The most elements of a load that is transposed. Wider ones would cost more selects.
constexpr int64_t kWidestTransposed = 4;

/// Something for each direction of the grid.
template <class T> struct Grid {
  T across{}, along{};

  T &operator[](bool isAlong) { return isAlong ? along : across; }
  const T &operator[](bool isAlong) const { return isAlong ? along : across; }
};

/// A digit of a thread's number, which counts units in one direction.
struct ThreadDigit {
  bool isAlong = false;
  int64_t count = 1;
};

/// Some of the lines, dealt out to the threads in rounds.
struct GatherPart {
  /// In elements.
  Grid<int64_t> size, unit;
  /// The fastest first.
  std::vector<ThreadDigit> digits;

  int64_t units(bool isAlong) const { return size[isAlong] / unit[isAlong]; }
  int64_t threads(bool isAlong) const;
  int64_t rounds(bool isAlong) const { return ceilDiv(units(isAlong), threads(isAlong)); }
  int64_t rounds() const { return rounds(false) * rounds(true); }
};

struct Gather {
  bool transposes = false;
  /// The body's loads are aligned, so it starts `lead` lines into a patch. The halo is the lines
  /// before it and after it.
  GatherPart body;
  std::optional<GatherPart> halo;
  int64_t lead = 0;
  /// What a thread does for one copy of the part, and the registers that hold its loads.
  int64_t loads = 0, stores = 0, registers = 0;
  /// What the warpgroup's loads ask of the cache: one request for each line that each touches.
  double requests = 0;
  /// The positions of the reduction that a thread works out one by one, in each step.
  int64_t places = 0;
  /// Whether each load needs an address of its own, since the channels' stride is an argument.
  bool hasOpenStride = false;
  /// Whether taps that do not slide overlap in a row.
  bool rereads = false;
};

struct GatherRequest {
  Grid<int64_t> size;
  int64_t halo = 0, lead = 0;
  int64_t elementBytes = 0;
  bool transposes = false;
  /// The elements of one load.
  int64_t width = 1;
  /// The direction whose positions cost the most to work out, so that a thread should have few.
  bool spreadsAlong = false;
};

Gather planGather(const GatherRequest &request);

/// The `requests` of a gather that reads `view` along `walk`, in runs that start at multiples of
/// `alignment` bytes.
double requestsOf(const Gather &gather, const View &view, const Walk &walk, int64_t alignment);

/// The sectors of 32 bytes that 32 neighbouring positions of `walk` touch in `view`.
double sectorsPerWarp(const View &view, const Walk &walk);

} // namespace conv
