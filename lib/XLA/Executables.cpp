#include "Executables.h"

#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

namespace conv::xla {

void check(ConvStatus status) {
  if (status != ConvStatusSuccess)
    throw std::runtime_error(convGetLastError());
}

static ConvExecutable *compile(const Request &request) {
  ConvDevice *device = nullptr;
  check(request.device == kCpu ? convOpenDevice("cpu", 0, &device)
                               : convOpenDevice("cuda", request.device, &device));
  std::unique_ptr<ConvDevice, decltype(&convCloseDevice)> opened(device, convCloseDevice);

  ConvOptions *options = nullptr;
  check(convCreateOptions(&options));
  std::unique_ptr<ConvOptions, decltype(&convDestroyOptions)> owned(options, convDestroyOptions);
  check(convSetOption(options, "math", std::string(request.math).c_str()));
  if (request.workspaceLimit != kNoLimit)
    check(convSetWorkspaceLimit(options, request.workspaceLimit));

  ConvExecutable *executable = nullptr;
  check(convCompileModule(device, request.source.data(), request.source.size(), nullptr, options,
                          &executable));
  return executable;
}

namespace {

struct Kept {
  /// What the key's views point into.
  std::string source, math;
  std::mutex compiling;
  const ConvExecutable *executable = nullptr;
};

} // namespace

static Kept &keptFor(Request request) {
  static std::mutex guard;
  // Never destroyed: XLA's threads may outlive this library's statics.
  static auto &all = *new std::map<Request, std::unique_ptr<Kept>>;
  std::scoped_lock lock(guard);
  if (auto found = all.find(request); found != all.end())
    return *found->second;
  auto kept = std::make_unique<Kept>();
  request.source = kept->source = request.source;
  request.math = kept->math = request.math;
  return *(all[request] = std::move(kept));
}

const ConvExecutable *executableFor(const Request &request) {
  Kept &kept = keptFor(request);
  std::scoped_lock lock(kept.compiling);
  if (!kept.executable)
    kept.executable = compile(request);
  return kept.executable;
}

} // namespace conv::xla
