// Text in and text out, for a host that has no MLIR or another version of it.
#include "conv/Passes.h"
#include "Handles.h"
#include "conv/JIT/Compilation.h"
#include "mlir/Pass/PassRegistry.h"

using namespace conv;

ConvStatus convRunPasses(const char *text, size_t count, const char *pipeline, ConvWriter write,
                         void *user) {
  return guarded([&] {
    static std::once_flag registered;
    std::call_once(registered, registerPasses);
    Compilation compilation({std::string(nonNull(text, "text"), count), "module"});
    std::string written;
    llvm::raw_string_ostream stream(written);
    compilation.run([&](mlir::OpPassManager &manager) {
      if (failed(mlir::parsePassPipeline(nonNull(pipeline, "pipeline"), manager, stream)))
        refuse("cannot read the pipeline: ", llvm::StringRef(written).trim().str());
    });
    compilation.module().print(stream);
    nonNull(write, "write")(written.data(), written.size(), user);
  });
}
