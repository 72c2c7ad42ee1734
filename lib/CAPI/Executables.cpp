// Devices, and compiling for them and running on them.
#include "Handles.h"

using namespace conv;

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

static CompileOptions optionsFor(const ConvDevice *device, const ConvOptions *options) {
  ConvOptions given = options ? *options : ConvOptions{};
  Target target = nonNull(device, "device")->device->target();
  target.switches = Switches::ofEnvironment();
  return {target, given.math, given.preferences};
}

static void load(const ConvDevice *device, Executable compiled, ConvExecutable **executable) {
  nonNull(device, "device");
  nonNull(executable, "executable");
  *executable = new ConvExecutable{device->device, device->device->load(std::move(compiled))};
}

ConvStatus convExplain(const ConvDevice *device, const ConvProblem *problem,
                       const ConvOptions *options, ConvWriter write, void *user) {
  return guarded([&] {
    CompileOptions with = optionsFor(device, options);
    Problem posed = problemOf(nonNull(problem, "problem")->call);
    for (const Verdict &verdict : explain({posed, with.target, with.math}, with.preferences)) {
      std::string line = verdict.describe() + "\n";
      nonNull(write, "write")(line.data(), line.size(), user);
    }
  });
}

ConvStatus convCompile(const ConvDevice *device, const ConvProblem *problem,
                       const ConvOptions *options, ConvExecutable **executable) {
  return guarded([&] {
    Source source = sourceOf(nonNull(problem, "problem")->call);
    load(device, compile(source, "", optionsFor(device, options)), executable);
  });
}

ConvStatus convCompileModule(const ConvDevice *device, const char *text, size_t count,
                             const char *entry, const ConvOptions *options,
                             ConvExecutable **executable) {
  return guarded([&] {
    Source source{std::string(nonNull(text, "text"), count), "module"};
    load(device, compile(source, entry ? entry : "", optionsFor(device, options)), executable);
  });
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

int64_t convWorkspaceBytes(const ConvExecutable *executable) {
  return executable ? executable->loaded->executable.workspaceBytes : 0;
}

ConvStatus convRun(const ConvExecutable *executable, void *const *buffers, size_t count,
                   void *workspace, int64_t workspaceBytes, void *stream) {
  return guarded([&] {
    int64_t needed = convWorkspaceBytes(nonNull(executable, "executable"));
    if (workspaceBytes < needed)
      refuse("the workspace has ", workspaceBytes, " bytes, but ", needed, " are needed");
    executable->loaded->run({nonNull(buffers, "buffers"), count}, workspace, stream);
  });
}
