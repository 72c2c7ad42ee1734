// Where the elements of a SIMT input's tile lie in shared memory.
//
// Lines have no padding. Instead each upper bit of an address flips some of the bits that choose
// among the banks' 16-byte pieces. With lines of 128 bytes that are read by `ldmatrix`, the three
// bits of line % 8 flip one each, so that a column of 8 pieces covers all banks.
#pragma once

#include "conv/Schedule/Simt.h"

namespace conv {

class SharedLayout {
public:
  /// Searches for the flips under which the schedule's writes and reads conflict least.
  SharedLayout(const SimtSchedule &schedule, size_t input, const ChipFamily &family);

  /// In bytes. That of a sum of places with no bit in common is the exclusive or of theirs.
  int64_t offsetOf(Cell place) const;
  /// The clocks that a group of lanes takes: 1 without conflicts.
  int64_t writeClocks() const { return clocksOf(write); }
  int64_t readClocks() const { return clocksOf(read); }

private:
  /// The lanes that are served together.
  struct Access {
    std::vector<Cell> places;
    int64_t bytes = 0, banks = 0;
  };

  int64_t clocksOf(const Access &access) const;
  void search(int64_t tileBytes);

  /// The bytes of a step along the side, and in depth.
  Cell strides;
  Access write, read;
  /// By bit of the address.
  Extents flips;
};

} // namespace conv
