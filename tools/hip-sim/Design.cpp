#include "Design.h"

#include "conv/Problem/Error.h"

#include <vector>

namespace conv::sim {

Isa isaOf(std::string_view chip) {
  static const std::vector<std::pair<Isa, std::vector<std::string_view>>> designs{
      {Isa::Gfx8, {"gfx802", "gfx803"}},
      {Isa::Gfx9, {"gfx900", "gfx902", "gfx904", "gfx906"}},
      {Isa::Cdna1, {"gfx908"}},
      {Isa::Cdna2, {"gfx90a"}},
      {Isa::Cdna3, {"gfx942"}},
      {Isa::Cdna4, {"gfx950"}},
      {Isa::Rdna2, {"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"}},
      {Isa::Rdna3, {"gfx1100", "gfx1101", "gfx1102", "gfx1103"}},
      {Isa::Rdna35, {"gfx1150", "gfx1151", "gfx1152", "gfx1153"}},
      {Isa::Rdna4, {"gfx1200", "gfx1201"}}};
  std::vector<std::string_view> all;
  for (const auto &[isa, chips] : designs) {
    if (std::ranges::count(chips, chip) > 0)
      return isa;
    all.insert(all.end(), chips.begin(), chips.end());
  }
  refuse("the simulator has no ", chip, "; it has ", join(all, ", "));
}

} // namespace conv::sim
