#include "conv/Problem/Switches.h"

#include "conv/Problem/Error.h"
#include "conv/Problem/PlainText.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

namespace conv {

static constexpr auto kNames = std::to_array<std::string_view>({
    "MIOPEN_DEBUG_CONV_GEMM",
    "MIOPEN_DEBUG_CONV_DIRECT",
    "MIOPEN_DEBUG_CONV_FFT",
    "MIOPEN_DEBUG_CONV_IMPLICIT_GEMM",
    "MIOPEN_DEBUG_CONV_SCGEMM",
    "MIOPEN_DEBUG_GCN_ASM_KERNELS",
    "MIOPEN_DEBUG_AMD_WINOGRAD_RXS",
    "MIOPEN_DEBUG_AMD_WINOGRAD_RXS_FWD_BWD",
    "MIOPEN_DEBUG_AMD_WINOGRAD_RXS_WRW",
    "MIOPEN_DEBUG_AMD_WINOGRAD_3X3",
    "MIOPEN_DEBUG_AMD_FUSED_WINOGRAD",
    "MIOPEN_DEBUG_SRAM_EDC_DISABLED",
    "MIOPEN_DEBUG_AMD_ROCM_PRECOMPILED_BINARIES",
    "MIOPEN_DEBUG_AMD_ROCM_METADATA_PREFER_OLDER",
    "MIOPEN_DEBUG_AMD_ROCM_METADATA_ENFORCE",
    "MIOPEN_DEBUG_CONV_WINOGRAD",
});

std::string_view nameOf(Switch which) { return kNames.at(static_cast<size_t>(which)); }

std::optional<bool> parseTruth(std::string_view value) {
  constexpr std::array kOff{"0", "no", "off", "false", "disable", "disabled"};
  constexpr std::array kOn{"1", "yes", "on", "true", "enable", "enabled"};
  std::string word = lowerCase(value);
  if (std::ranges::count(kOn, word) > 0)
    return true;
  return std::ranges::count(kOff, word) > 0 ? std::optional(false) : std::nullopt;
}

void Switches::set(Switch which, const std::string &value) {
  values.erase(which);
  if (which == Switch::MetadataEnforce)
    values[which] = std::strtoul(value.c_str(), nullptr, 0);
  else if (std::optional<bool> truth = parseTruth(value))
    values[which] = *truth ? 1 : 0;
}

Switches Switches::parse(std::string_view text) {
  Switches switches;
  std::istringstream stream{std::string(text)};
  for (std::string item; std::getline(stream, item, ',');) {
    size_t equals = item.find('=');
    const auto *name = std::ranges::find(kNames, item.substr(0, equals));
    if (name == kNames.end() || equals == std::string::npos)
      refuse("'", item, "' is not NAME=value for a switch; the switches are ", join(kNames, ", "));
    switches.set(static_cast<Switch>(name - kNames.begin()), item.substr(equals + 1));
  }
  return switches;
}

const Switches &Switches::ofEnvironment() {
  static const Switches read = [] {
    Switches switches;
    for (size_t which = 0; which < kNames.size(); ++which)
      if (std::string name(kNames.at(which)); const char *value = std::getenv(name.c_str()))
        if (static_cast<Switch>(which) == Switch::MetadataEnforce || truthOfVariable(name.c_str()))
          switches.set(static_cast<Switch>(which), value);
    return switches;
  }();
  return read;
}

std::string Switches::text() const {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (auto [which, value] : values)
    items.push_back(concat(nameOf(which), "=", value));
  return join(items, ",");
}

} // namespace conv
