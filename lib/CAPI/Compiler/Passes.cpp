// Text in and text out, for a host that has no MLIR or another version of it.
#include "conv/Passes.h"
#include "Handles.h"
#include "conv/JIT/Compilation.h"
#include "conv/Problem/HostLimits.h"
#include "mlir/Pass/PassRegistry.h"

using namespace conv;

static std::string afterPasses(const Source &source, const char *pipeline) {
  static std::once_flag registered;
  std::call_once(registered, registerPasses);
  Compilation compilation(source);
  std::string written;
  llvm::raw_string_ostream stream(written);
  compilation.run([&](mlir::OpPassManager &manager) {
    if (failed(mlir::parsePassPipeline(pipeline, manager, stream)))
      refuse("cannot read the pipeline: ", llvm::StringRef(written).trim().str());
  });
  compilation.module().print(stream);
  return written;
}

ConvStatus convRunPasses(const char *text, size_t count, const char *pipeline, ConvWriter write,
                         void *user) {
  return guarded([&] {
    Source source{std::string(nonNull(text, "text"), count), "module"};
    std::string written =
        withRoomToCompile([&] { return afterPasses(source, nonNull(pipeline, "pipeline")); });
    nonNull(write, "write")(written.data(), written.size(), user);
  });
}
