#include "Handles.h"
#include "conv/JIT/Quantized.h"

using namespace conv;

ConvStatus convCompileQuantized(const ConvDevice *device, const ConvProblem *problem,
                                ConvQuantization x, ConvQuantization w, ConvQuantization y,
                                const ConvOptions *options, ConvExecutable **executable) {
  return guarded([&] {
    CompileOptions with = optionsFor(device, options);
    Source source = sourceOf(QuantizedCall{callOf(problem), x, w, y});
    load(device, build(source, "", with, *device->device), executable);
  });
}
