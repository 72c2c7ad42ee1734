// How the kernel dialect spells the enums of a plan, in their order.
#pragma once

#include <array>
#include <string_view>

namespace conv::kernel {

constexpr auto kRoleNames =
    std::to_array<std::string_view>({"batch", "phase", "split", "row", "column", "reduction",
                                     "derived", "repeat", "position", "point"});
constexpr auto kStoreNames =
    std::to_array<std::string_view>({"element", "sum", "count", "mean", "squares", "variance"});
constexpr auto kBasisNames = std::to_array<std::string_view>({"winograd", "fourier"});
constexpr auto kFactorNames = std::to_array<std::string_view>({"window", "taps", "pixels"});
constexpr auto kEngineNames =
    std::to_array<std::string_view>({"vector", "fma", "mma", "wgmma", "mfma", "dot"});

} // namespace conv::kernel
