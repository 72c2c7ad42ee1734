// What mlir-opt looks for under --load-dialect-plugin and --load-pass-plugin.
#include "conv/Passes.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "conv", CONV_VERSION,
          [](mlir::DialectRegistry *registry) { conv::registerDialects(*registry); }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "conv", CONV_VERSION, conv::registerPasses};
}
