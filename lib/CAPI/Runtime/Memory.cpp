#include "Handles.h"

struct ConvMemory {
  /// First, so that it outlives its memory.
  std::shared_ptr<conv::Device> device;
  conv::Allocation start;
};

ConvStatus convAllocateMemory(const ConvDevice *device, int64_t bytes, ConvMemory **memory) {
  return conv::guarded([&] {
    conv::nonNull(device, "device");
    conv::nonNull(memory, "memory");
    if (bytes < 0)
      conv::refuse("cannot allocate ", bytes, " bytes");
    *memory = new ConvMemory{device->device, device->device->allocate(bytes)};
  });
}

void *convMemoryAddress(const ConvMemory *memory) { return memory ? memory->start.get() : nullptr; }

void convDestroyMemory(ConvMemory *memory) { delete memory; }
