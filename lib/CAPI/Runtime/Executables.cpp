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
  *executable = new ConvExecutable{device->device, device->device->load(std::move(compiled))};
}

void convDestroyExecutable(ConvExecutable *executable) { delete executable; }

ConvStatus convSaveExecutable(const ConvExecutable *executable, ConvWriter write, void *user) {
  return guarded([&] {
    std::string bytes = nonNull(executable, "executable")->loaded->executable.serialize();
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
    for (const Launch &launch : nonNull(executable, "executable")->loaded->executable.launches) {
      std::string line = launch.kernel + "\n";
      nonNull(write, "write")(line.data(), line.size(), user);
    }
  });
}

int64_t convWorkspaceBytes(const ConvExecutable *executable) {
  return executable ? executable->loaded->executable.workspaceBytes : 0;
}

void conv::run(const LoadedExecutable &code, void *const *buffers, size_t count, void *workspace,
               int64_t workspaceBytes, void *stream) {
  if (int64_t needed = code.executable.workspaceBytes; workspaceBytes < needed)
    refuse("the workspace has ", workspaceBytes, " bytes, but ", needed, " are needed");
  code.run({nonNull(buffers, "buffers"), count}, workspace, stream);
}

ConvStatus convRun(const ConvExecutable *executable, void *const *buffers, size_t count,
                   void *workspace, int64_t workspaceBytes, void *stream) {
  return guarded([&] {
    run(*nonNull(executable, "executable")->loaded, buffers, count, workspace, workspaceBytes,
        stream);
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
