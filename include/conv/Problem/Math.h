// What a caller allows of the arithmetic. See docs/numerics.md.
#pragma once

#include <string_view>

namespace conv {

/// With neither, the math is strict.
struct Math {
  /// Whether forms that miss the usual error bounds, such as TF32, may be chosen.
  bool isRelaxed = false;
  /// Whether each output must depend on its own window alone.
  bool isLocal = false;

  bool operator==(const Math &) const = default;
};

/// "strict", "relaxed", "local" or "local,relaxed".
std::string_view nameOf(Math math);
Math parseMath(std::string_view name);

} // namespace conv
