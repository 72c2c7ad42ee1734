// What instructions cost: issue slots, the clocks of each pipe, and the lines that they touch.
// Caches and latencies are left out.
#pragma once

#include "Instruction.h"

namespace conv::sim {

/// Summed over waves. Vector and matrix clocks are a SIMD's, and those of the LDS a compute unit's.
struct Counts {
  enum Kind : uint8_t {
    IssueSlots,
    VectorClocks,
    MatrixClocks,
    /// With those that bank conflicts add.
    LdsClocks,
    LdsConflictClocks,
    GlobalBytes,
    /// Of the whole lines that each instruction touches.
    LineBytes,
    /// Operands that a matrix or dot instruction took for zero.
    FlushedSubnormals
  };
  static constexpr std::array kNames{"issue_slots", "vector_clocks",       "matrix_clocks",
                                     "lds_clocks",  "lds_conflict_clocks", "global_bytes",
                                     "line_bytes",  "flushed_subnormals"};

  std::array<int64_t, kNames.size()> values{};

  int64_t &operator[](Kind kind) { return values.at(kind); }
  int64_t operator[](Kind kind) const { return values.at(kind); }
  Counts &operator+=(const Counts &other);

  /// Adds what every run of an instruction costs, whatever its addresses.
  void addRuns(const Instruction &it, int64_t runs, Isa isa);
  /// Adds an access of `bytes` by each of `lanes`.
  void addLdsAccess(const Lanes<uint32_t> &addresses, uint64_t lanes, int bytes, bool isStore,
                    Isa isa);
  /// Likewise. A lane without a place touches nothing.
  void addGlobalAccess(const Lanes<std::byte *> &places, int bytes);

  /// The clocks of the busiest pipe, if one compute unit did all of this.
  double clocksOfOneUnit(Isa isa) const;
};

/// The clocks for which an MFMA or a WMMA holds its SIMD's matrix unit.
int matrixClocksOf(const Instruction &it, Isa isa);

} // namespace conv::sim
