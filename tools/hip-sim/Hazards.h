// Wait states. The hardware does not stall for every result, so a program must leave room between
// some pairs of instructions. LLVM does that for generated code, and the assembler does not.
#pragma once

#include "Instruction.h"

namespace conv::sim {

/// The latest instructions of a wave.
class Trail {
public:
  /// The last two ways in which an instruction was reached: a loop's has one from outside.
  using CheckedPaths = std::array<uint64_t, 2>;

  /// Refuses `it` if it comes too soon after one of them. `checked` belongs to `it`, and spares
  /// the check when the same instructions lead up to it again.
  void extend(const Instruction &it, CheckedPaths &checked, Isa isa) {
    path = path << 3 ^ (reinterpret_cast<uintptr_t>(&it) * 0x9e3779b97f4a7c15 >> 32);
    if (checked[0] != path && checked[1] != path) {
      check(it, isa);
      checked = {path, checked[0]};
    }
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
