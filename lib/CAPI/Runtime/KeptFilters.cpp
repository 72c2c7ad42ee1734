// Running executables with what they have made of a constant filter.
#include "Handles.h"

using namespace conv;

struct ConvKeptFilter {
  /// First, so that it outlives its memory.
  std::shared_ptr<Device> device;
  mutable KeptFilter kept;
};

ConvStatus convCreateKeptFilter(const ConvDevice *device, ConvKeptFilter **kept) {
  return guarded([&] {
    nonNull(kept, "kept");
    *kept = new ConvKeptFilter{nonNull(device, "device")->device, {}};
  });
}

void convDestroyKeptFilter(ConvKeptFilter *kept) { delete kept; }

int64_t convKeptBytes(const ConvKeptFilter *kept) { return kept ? kept->kept.bytes() : 0; }

ConvStatus convRunKeeping(const ConvExecutable *executable, const ConvKeptFilter *kept,
                          const int64_t *sizes, size_t sizeCount, const double *blend,
                          void *const *buffers, size_t count, void *workspace,
                          int64_t workspaceBytes, void *stream) {
  return guarded([&] {
    if (nonNull(kept, "kept")->device != nonNull(executable, "executable")->device)
      refuse("the kept filter and the executable were made for different devices");
    CallValues values{.sizes = {sizeCount > 0 ? nonNull(sizes, "sizes") : sizes, sizeCount},
                      .factors = {blend, blend ? 2U : 0U},
                      .areChecked = true,
                      .kept = &kept->kept};
    run(executable->codeFor(values.sizes), buffers, count, workspace, workspaceBytes, stream,
        values);
  });
}
