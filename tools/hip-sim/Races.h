// Between two barriers, no byte of the LDS may be written by one wave and touched by another.
#pragma once

#include "Instruction.h"

namespace conv::sim {

class RaceDetector {
public:
  explicit RaceDetector(size_t ldsBytes) : users(ldsBytes) {}

  /// Refuses an access that races with an earlier one. The addresses must lie within the LDS.
  void access(int wave, const Lanes<uint32_t> &addresses, uint64_t lanes, int bytes, bool isStore);
  void passBarrier() { std::ranges::fill(users, 0); }

private:
  template <int Bytes, bool IsStore>
  void accessEach(uint8_t user, const Lanes<uint32_t> &addresses, uint64_t lanes);
  [[noreturn]] void refuseAccess(uint8_t user, uint32_t address, bool isStore) const;

  /// For each byte: 0, or its only user as a wave's number plus 1, or `kSeveral`; and `kWritten`.
  std::vector<uint8_t> users;
};

} // namespace conv::sim
