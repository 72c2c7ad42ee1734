// The kinds of device.
#pragma once

#include "conv/Problem/Error.h"
#include "conv/Runtime/Device.h"

namespace conv {

/// There is a card, but not its chip in the table, or no driver that is new enough.
struct UnservedCard : Error {
  using Error::Error;
};

std::shared_ptr<Device> openCpuDevice(std::string_view target);

bool hasCudaDevice();
/// An empty `target` means the card's own.
std::shared_ptr<Device> openCudaDevice(std::string_view target, int ordinal);

bool hasHipDevice();
std::shared_ptr<Device> openHipDevice(std::string_view target, int ordinal);

/// A module, an event or the like, of either GPU library.
using OwnedHandle = std::unique_ptr<void, std::function<void(void *)>>;

/// Microseconds. `record` queues a new event.
double timeBetweenEvents(const auto &driver, const auto &record,
                         const std::function<void()> &work) {
  OwnedHandle start = record();
  work();
  OwnedHandle end = record();
  driver.synchronizeEvent(end.get());
  float milliseconds = 0;
  driver.elapsedMs(&milliseconds, start.get(), end.get());
  return 1e3 * milliseconds;
}

} // namespace conv
