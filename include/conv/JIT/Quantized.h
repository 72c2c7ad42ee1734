// A quantized call, written as a function in the conv dialect. conv-c/Quantized.h has its meaning.
#pragma once

#include "conv-c/Quantized.h"
#include "conv/JIT/Compiler.h"

namespace conv {

struct QuantizedCall {
  Call call;
  ConvQuantization x, w, y;

  void check() const;
};

Source sourceOf(const QuantizedCall &quantized);

} // namespace conv
