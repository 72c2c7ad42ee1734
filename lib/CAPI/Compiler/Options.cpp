#include "Handles.h"

using namespace conv;

const Settings &conv::settingsOf(const ConvOptions *options) {
  static const Settings defaults;
  return options ? *options : defaults;
}

CompileOptions conv::optionsFor(const ConvDevice *device, const ConvOptions *options) {
  return CompileOptions::of(settingsOf(options), nonNull(device, "device")->device->target());
}

ConvStatus convCreateOptions(ConvOptions **options) {
  return guarded([&] {
    nonNull(options, "options");
    *options = new ConvOptions;
  });
}

void convDestroyOptions(ConvOptions *options) { delete options; }

ConvStatus convSetOption(ConvOptions *options, const char *name, const char *value) {
  return guarded([&] {
    ConvOptions changed = *nonNull(options, "options");
    std::string_view key = nonNull(name, "name"), text = nonNull(value, "value");
    if (key == "math")
      changed.math = parseMath(text);
    else if (key == "policy")
      changed.preferences.policy = parsePolicy(text);
    else if (key == "algorithm")
      changed.preferences.algorithm = text;
    else if (key == "solver")
      changed.preferences.solver = text;
    else if (key == "config")
      changed.preferences.config = text;
    else if (key == "shapes")
      changed.shapes = parseShapes(text);
    else if (key == "cache-dir")
      changed.cacheDirectory = text;
    else if (key == "kernel-path")
      changed.kernelPath = text;
    else
      refuse("unknown option '", key,
             "'; the options are math, policy, algorithm, solver, config, shapes, cache-dir, "
             "kernel-path");
    changed.preferences.check();
    *options = changed;
  });
}

ConvStatus convSetWorkspaceLimit(ConvOptions *options, int64_t bytes) {
  return guarded([&] {
    if (bytes < 0)
      refuse("the workspace limit is ", bytes, ", but must not be negative");
    nonNull(options, "options")->preferences.workspaceLimit = bytes;
  });
}
