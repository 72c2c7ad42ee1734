#include "conv/Problem/Math.h"

#include "conv/Problem/Error.h"

namespace conv {

std::string_view nameOf(Math math) {
  if (math.isLocal)
    return math.isRelaxed ? "local,relaxed" : "local";
  return math.isRelaxed ? "relaxed" : "strict";
}

Math parseMath(std::string_view name) {
  for (bool isRelaxed : {false, true})
    for (bool isLocal : {false, true})
      if (nameOf(Math{isRelaxed, isLocal}) == name)
        return {isRelaxed, isLocal};
  refuse("math is '", name, "', but must be 'strict', 'relaxed', 'local' or 'local,relaxed'");
}

} // namespace conv
