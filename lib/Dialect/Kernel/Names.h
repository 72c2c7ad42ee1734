// How the kernel dialect spells the enums of a plan, in their order.
#pragma once

#include <array>
#include <string_view>

namespace conv::kernel {

constexpr auto kRoleNames = std::to_array<std::string_view>(
    {"batch", "phase", "split", "row", "column", "reduction", "derived"});
constexpr auto kEngineNames = std::to_array<std::string_view>({"vector", "fma", "mma", "wgmma"});

} // namespace conv::kernel
