// The entry points of libamdhip64 that conv-opt uses. Work is done by the time a call returns.
#include "../../lib/Runtime/HipDriver.h"
#include "Tally.h"
#include "conv/Problem/Error.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <cstring>
#include <mutex>

using namespace conv;
using namespace conv::sim;

namespace {

constexpr int kInvalidValue = 1, kInvalidDevice = 101, kInvalidImage = 200, kNotFound = 500,
              kLaunchFailure = 719, kNotSupported = 801, kCaptureUnsupported = 900;

struct Card {
  Target target = Target::parse(variable("HIP_SIM_TARGET", "gfx906"));
  bool isStrict = variable("HIP_SIM_STRICT", "1") != "0";
  AddressSpace memory;
  Tally tally{variable("HIP_SIM_PROFILE", "")};
  std::map<void *, size_t> allocations;
  /// The number of each stream's capture. Its work still runs at once, and no graph is made.
  std::map<void *, uint64_t> captures;
  uint64_t capturesBegun = 0;
  std::map<void *, int64_t> launchesByStream;

  static std::string variable(const char *name, const char *usual) {
    const char *value = std::getenv(name);
    return value ? value : usual;
  }
};

thread_local std::string lastMessage;
thread_local int captureMode = 0;

/// An `Error` of `work` becomes `code`, whose string then names the cause.
int attempt(int code, llvm::function_ref<void(Card &)> work) noexcept {
  static std::mutex turn;
  try {
    std::scoped_lock lock(turn);
    // Never destroyed, since the caller may free its memory at exit.
    static Card &card = *new Card;
    work(card);
    return 0;
  } catch (const std::exception &error) {
    lastMessage = error.what();
    return code;
  }
}

int checkDevice(int ordinal) {
  return attempt(kInvalidDevice, [&](Card &card) {
    isaOf(card.target.chip());
    if (ordinal != 0)
      refuse("the simulator has one device");
  });
}

} // namespace

extern "C" {

const char *hipGetErrorString(int /*code*/) { return lastMessage.c_str(); }

int hipGetDeviceCount(int *count) {
  *count = 1;
  return checkDevice(0);
}

int hipGetDevice(int *ordinal) {
  *ordinal = 0;
  return 0;
}

int hipSetDevice(int ordinal) { return checkDevice(ordinal); }

int hipGetDeviceProperties(hip::Properties *properties, int ordinal) {
  attempt(kInvalidDevice, [&](Card &card) {
    *properties = {};
    std::ranges::copy(card.target.name,
                      &properties->bytes.at(hip::Properties::kArchitectureOffset));
  });
  return checkDevice(ordinal);
}

int hipDeviceGetAttribute(int *value, int attribute, int /*ordinal*/) {
  return attempt(kInvalidValue, [&](Card &card) {
    if (attribute != hip::kMultiprocessorCount)
      refuse("the simulator does not know the attribute ", attribute);
    int counted = isRdna(isaOf(card.target.chip())) ? 2 : 1;
    *value = static_cast<int>(card.target.computeUnits) / counted;
  });
}

int hipMemGetInfo(size_t *free, size_t *total) {
  return attempt(kInvalidValue, [&](Card &card) {
    *free = *total = card.target.maxAllocation;
    for (auto [start, bytes] : card.allocations)
      *free -= std::min(bytes, *free);
  });
}

int hipMalloc(void **start, size_t bytes) {
  if (int failure = attempt(kCaptureUnsupported, [](Card &card) {
        if (!card.captures.empty() && captureMode != hip::kRelaxedCapture)
          refuse("an allocation is not permitted while a stream is captured");
      }))
    return failure;
  return attempt(hip::kOutOfMemory, [&](Card &card) {
    if (posix_memalign(start, 256, bytes) != 0)
      refuse("the host has no room for ", bytes, " bytes");
    card.memory.add({static_cast<std::byte *>(*start), bytes});
    card.allocations[*start] = bytes;
  });
}

int hipFree(void *start) {
  return attempt(kInvalidValue, [&](Card &card) {
    if (!card.memory.remove(start))
      refuse(start, " is not an allocation");
    card.allocations.erase(start);
    std::free(start);
  });
}

int hipMemcpy(void *to, const void *from, size_t bytes, int kind) {
  return attempt(kInvalidValue, [&](Card &card) {
    if (bytes == 0)
      return;
    if (!card.memory.holds(kind == hip::kToHost ? from : to, bytes))
      refuse("a copy of ", bytes, " bytes reaches outside its allocation");
    std::memcpy(to, from, bytes);
  });
}

int hipModuleLoadData(Module **module, const void *elf) {
  return attempt(kInvalidImage,
                 [&](Card &card) { *module = new Module(elf, card.target, card.memory); });
}

int hipModuleUnload(Module *module) {
  return attempt(kInvalidValue, [&](Card &) { delete module; });
}

int hipModuleGetFunction(Function **function, Module *module, const char *name) {
  return attempt(kNotFound, [&](Card &) {
    if (!module->functions.contains(name))
      refuse("the code object has no kernel named ", name);
    *function = &module->functions.at(name);
  });
}

int hipModuleLaunchKernel(Function *function, unsigned groupsX, unsigned groupsY, unsigned groupsZ,
                          unsigned x, unsigned y, unsigned z, unsigned ldsBytes, void *stream,
                          void **arguments, void **list) {
  return attempt(kLaunchFailure, [&](Card &card) {
    auto markAt = [&](size_t place) { return reinterpret_cast<size_t>(list[place]); };
    if (arguments || !list || markAt(0) != hip::kArgumentBlock ||
        markAt(2) != hip::kArgumentBytes || markAt(4) != hip::kEndOfList)
      refuse("the simulator takes a kernel's arguments only as one block");
    std::span block(static_cast<const std::byte *>(list[1]), *static_cast<size_t *>(list[3]));
    run(*function, {{groupsX, groupsY, groupsZ}, {x, y, z}, ldsBytes, block, card.isStrict},
        card.memory);
    ++card.launchesByStream[stream];
    card.tally.addLaunch(*function, int64_t{groupsX} * groupsY * groupsZ);
  });
}

int hipStreamSynchronize(void * /*stream*/) { return 0; }

int hipStreamBeginCapture(void *stream, int /*mode*/) {
  return attempt(kInvalidValue, [&](Card &card) { card.captures[stream] = ++card.capturesBegun; });
}

int hipStreamEndCapture(void *stream, void **graph) {
  *graph = nullptr;
  return attempt(kInvalidValue, [&](Card &card) { card.captures.erase(stream); });
}

int hipStreamGetCaptureInfo(void *stream, int *status, unsigned long long *number) {
  return attempt(kInvalidValue, [&](Card &card) {
    *status = card.captures.contains(stream) ? 1 : 0;
    *number = *status != 0 ? card.captures.at(stream) : 0;
  });
}

int hipThreadExchangeStreamCaptureMode(int *mode) {
  std::swap(*mode, captureMode);
  return 0;
}

int hipEventCreate(void **event) {
  *event = nullptr;
  return 0;
}
int hipEventDestroy(void * /*event*/) { return 0; }
int hipEventRecord(void * /*event*/, void * /*stream*/) { return 0; }
int hipEventSynchronize(void * /*event*/) { return 0; }

/// So that no time of the simulator can pass for a GPU's.
int hipEventElapsedTime(float * /*milliseconds*/, void * /*start*/, void * /*end*/) {
  return attempt(kNotSupported, [](Card &) { refuse("the simulator does not time kernels"); });
}

/// Gives the name of a class of instructions, or null past the last, and resets its count.
const char *hipSimTakeCount(int kind, int64_t *count) {
  bool exists = attempt(kInvalidValue, [&](Card &card) {
                  *count = std::exchange(card.tally.runs.at(kind), 0);
                }) == 0;
  return exists ? kClassNames.at(kind) : nullptr;
}

/// The same for what the instructions cost.
const char *hipSimTakeCost(int kind, int64_t *cost) {
  bool exists = attempt(kInvalidValue, [&](Card &card) {
                  *cost = std::exchange(card.tally.counts.values.at(kind), 0);
                }) == 0;
  return exists ? Counts::kNames.at(kind) : nullptr;
}

/// Gives the launches that were queued on `stream`, and resets their count.
int hipSimTakeLaunches(void *stream, int64_t *count) {
  return attempt(kInvalidValue,
                 [&](Card &card) { *count = std::exchange(card.launchesByStream[stream], 0); });
}

/// The time that the counts of all launches so far amount to. It is no time of a card.
int hipSimGetTime(double *microseconds) {
  return attempt(kInvalidValue, [&](Card &card) { *microseconds = card.tally.timeUs; });
}

} // extern "C"
