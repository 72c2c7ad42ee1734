// Wait states. The hardware does not stall for every result, so a program must leave room between
// some pairs of instructions. LLVM does that for generated code, and the assembler does not.
#pragma once

#include "Instruction.h"

#include <utility>

namespace conv::sim {

/// The latest instructions of a wave.
class Trail {
public:
  /// Refuses `it` if it comes too soon after one of them. `checkedPath` belongs to `it`, and spares
  /// the check when the same instructions lead up to it again.
  void extend(const Instruction &it, uint64_t &checkedPath, Isa isa) {
    path = path << 3 ^ (reinterpret_cast<uintptr_t>(&it) * 0x9e3779b97f4a7c15 >> 32);
    if (std::exchange(checkedPath, path) != path)
      check(it, isa);
    latest[length++ % latest.size()] = &it;
  }

private:
  void check(const Instruction &it, Isa isa) const;

  std::array<const Instruction *, 32> latest{};
  size_t length = 0;
  /// A hash, from which an instruction has been shifted out once it is too old to matter.
  uint64_t path = 0;
};

/// Fills in the registers that `it` reads and writes.
void noteRegisters(Instruction &it);

} // namespace conv::sim
