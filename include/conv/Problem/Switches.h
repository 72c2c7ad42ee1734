// The MIOPEN_* variables that enable and disable solvers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace conv {

enum class Switch : uint8_t {
  Gemm,
  Direct,
  Fft,
  ImplicitGemm,
  Scgemm,
  AssemblyKernels,
  WinogradRxS,
  WinogradRxSData,
  WinogradRxSWeights,
  Winograd3x3,
  FusedWinograd,
  SramEdcDisabled,
  PrecompiledBinaries,
  MetadataPreferOlder,
  MetadataEnforce,
  Winograd,
};

std::string_view nameOf(Switch which);
/// Nothing unless `value` is one of MIOpen's words for on and off, in either case.
std::optional<bool> parseTruth(std::string_view value);
/// The same for an environment variable, with a warning if it holds any other word.
std::optional<bool> truthOfVariable(const char *variable);

/// Values are read as MIOpen reads them, so a switch may be neither on nor off.
class Switches {
public:
  /// Reads "NAME=value,NAME=value". Refuses a name that is not a switch.
  static Switches parse(std::string_view text);
  /// What the environment said when this was first called.
  static const Switches &ofEnvironment();

  bool isOn(Switch which) const { return number(which) == 1; }
  bool isOff(Switch which) const { return values.contains(which) && values.at(which) == 0; }
  uint64_t number(Switch which) const { return values.contains(which) ? values.at(which) : 0; }
  /// What `parse` reads, with every value as a number.
  std::string text() const;

private:
  void set(Switch which, const std::string &value);

  std::map<Switch, uint64_t> values;
};

} // namespace conv
