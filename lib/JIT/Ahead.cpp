#include "conv/JIT/Ahead.h"

#include "conv/JIT/AnySizes.h"
#include "conv/Problem/HostLimits.h"

namespace conv {

Executable compileAhead(const Source &source, std::string_view entry,
                        const CompileOptions &options) {
  return withRoomToCompile([&] {
    std::optional<GeneralSource> general = GeneralSource::of(source, entry, options);
    return general ? general->whole(nullptr) : compile(source, entry, options);
  });
}

} // namespace conv
