// What the simulator must know of a chip beyond the table of chips.
#pragma once

#include <cstdint>
#include <string_view>

namespace conv::sim {

enum class Isa : uint8_t { Gfx8, Gfx9, Cdna1, Cdna2, Cdna3, Cdna4, Rdna2, Rdna3, Rdna35, Rdna4 };

/// Refuses a chip that the simulator does not have.
Isa isaOf(std::string_view chip);

constexpr bool isRdna(Isa isa) { return isa >= Isa::Rdna2; }
constexpr bool hasAccumulators(Isa isa) { return isa >= Isa::Cdna1 && !isRdna(isa); }
/// Whether the three numbers of a work-item share v0.
constexpr bool packsThreadIds(Isa isa) { return isa >= Isa::Cdna2 && isa != Isa::Rdna2; }
/// In one compute unit. Each has 16 lanes, or on RDNA 32.
constexpr int simdsOf(Isa isa) { return isRdna(isa) ? 2 : 4; }

} // namespace conv::sim
