// Devices, and loading and running executables.
#include "Handles.h"
#include "conv/Runtime/HostCall.h"

using namespace conv;

const char *convVersion() { return CONV_VERSION; }

ConvStatus convOpenDevice(const char *target, int ordinal, ConvDevice **device) {
  return guarded([&] {
    nonNull(device, "device");
    *device = new ConvDevice{Device::open(target ? target : "", ordinal)};
  });
}

void convCloseDevice(ConvDevice *device) { delete device; }

const char *convDeviceTarget(const ConvDevice *device) {
  return device ? device->device->target().name.c_str() : "";
}

ConvStatus convSynchronize(const ConvDevice *device, void *stream) {
  return guarded([&] { nonNull(device, "device")->device->synchronize(stream); });
}

void conv::load(const ConvDevice *device, Executable compiled, ConvExecutable **executable) {
  nonNull(device, "device");
  nonNull(executable, "executable");
  Device &home = *device->device;
  *executable =
      compiled.hasSizes()
          ? new ConvExecutable{device->device, nullptr, loadVariants(home, std::move(compiled))}
          : new ConvExecutable{device->device, home.load(std::move(compiled))};
}

const LoadedExecutable &ConvExecutable::codeFor(std::span<const int64_t> sizes) const {
  if (!variants && !sizes.empty())
    refuse("the executable has exact shapes, and takes no sizes");
  return variants ? variants->codeFor(sizes) : *loaded;
}

static std::vector<const LoadedExecutable *> loadedCodeOf(const ConvExecutable *executable) {
  return executable->variants ? executable->variants->loaded()
                              : std::vector<const LoadedExecutable *>{executable->loaded.get()};
}

void convDestroyExecutable(ConvExecutable *executable) { delete executable; }

ConvStatus convSaveExecutable(const ConvExecutable *executable, ConvWriter write, void *user) {
  return guarded([&] {
    std::string bytes = nonNull(executable, "executable")->variants
                            ? executable->variants->whole().serialize()
                            : executable->loaded->executable.serialize();
    nonNull(write, "write")(bytes.data(), bytes.size(), user);
  });
}

ConvStatus convLoadExecutable(const ConvDevice *device, const char *bytes, size_t count,
                              ConvExecutable **executable) {
  return guarded(
      [&] { load(device, Executable::deserialize({nonNull(bytes, "bytes"), count}), executable); });
}

ConvStatus convListKernels(const ConvExecutable *executable, ConvWriter write, void *user) {
  return guarded([&] {
    if (!nonNull(executable, "executable")->sample.empty() && loadedCodeOf(executable).empty())
      executable->codeFor(executable->sample);
    for (const LoadedExecutable *code : loadedCodeOf(executable))
      for (const Launch &launch : code->executable.launches) {
        std::string line = launch.kernel + "\n";
        nonNull(write, "write")(line.data(), line.size(), user);
      }
  });
}

int64_t convWorkspaceBytes(const ConvExecutable *executable) {
  int64_t bytes = 0;
  if (executable && (executable->loaded || !executable->sample.empty()))
    guarded(
        [&] { bytes = workspaceOf(executable->codeFor(executable->sample), executable->sample); });
  return bytes;
}

int convTakesSizes(const ConvExecutable *executable) {
  return executable && executable->variants ? 1 : 0;
}

int64_t convCountVariants(const ConvExecutable *executable) {
  int64_t count = 0;
  guarded([&] { count = std::ssize(loadedCodeOf(nonNull(executable, "executable"))); });
  return count;
}

static std::span<const int64_t> givenSizes(const int64_t *sizes, size_t count) {
  return {count > 0 ? nonNull(sizes, "sizes") : sizes, count};
}

ConvStatus convGetSizedWorkspace(const ConvExecutable *executable, const int64_t *sizes,
                                 size_t sizeCount, int64_t *bytes) {
  return guarded([&] {
    std::span given = givenSizes(sizes, sizeCount);
    *nonNull(bytes, "bytes") =
        workspaceOf(nonNull(executable, "executable")->codeFor(given), given);
  });
}

void conv::run(const LoadedExecutable &code, void *const *buffers, size_t count, void *workspace,
               int64_t workspaceBytes, void *stream, const CallValues &values) {
  if (int64_t needed = workspaceOf(code, values.sizes); workspaceBytes < needed)
    refuse("the workspace has ", workspaceBytes, " bytes, but ", needed, " are needed");
  code.run({nonNull(buffers, "buffers"), count}, workspace, stream, values);
}

ConvStatus convRun(const ConvExecutable *executable, void *const *buffers, size_t count,
                   void *workspace, int64_t workspaceBytes, void *stream) {
  return guarded([&] {
    const Extents &sizes = nonNull(executable, "executable")->sample;
    run(executable->codeFor(sizes), buffers, count, workspace, workspaceBytes, stream,
        {.sizes = sizes, .areChecked = true});
  });
}

ConvStatus convRunSized(const ConvExecutable *executable, const int64_t *sizes, size_t sizeCount,
                        const double *blend, void *const *buffers, size_t count, void *workspace,
                        int64_t workspaceBytes, void *stream) {
  return guarded([&] {
    CallValues values{givenSizes(sizes, sizeCount), {blend, blend ? 2U : 0U}, /*areChecked=*/true};
    run(nonNull(executable, "executable")->codeFor(values.sizes), buffers, count, workspace,
        workspaceBytes, stream, values);
  });
}

ConvStatus convBindCalls(const ConvDevice *device, void *workspace, int64_t workspaceBytes,
                         void *stream) {
  return guarded([&] {
    currentBinding().reset();
    if (device)
      currentBinding() = Binding{device->boundCode, stream, workspace, workspaceBytes};
  });
}

ConvStatus convCallExecutable(const char *bytes, size_t size, uint64_t checksum,
                              void *const *buffers, size_t count) {
  return logged(guarded([&] {
    auto read = [&] { return Executable::deserialize({nonNull(bytes, "bytes"), size}); };
    callForHost(*sharedCode({static_cast<int64_t>(checksum)}, read),
                {nonNull(buffers, "buffers"), count});
  }));
}

ConvStatus convCallExecutableStrided(const char *bytes, size_t size, uint64_t checksum,
                                     void *const *buffers, size_t count, const int64_t *shapes,
                                     size_t shapeCount) {
  return logged(guarded([&] {
    auto read = [&] { return Executable::deserialize({nonNull(bytes, "bytes"), size}); };
    callWithStrides(*sharedCode({static_cast<int64_t>(checksum)}, read),
                    {nonNull(buffers, "buffers"), count}, {nonNull(shapes, "shapes"), shapeCount});
  }));
}
