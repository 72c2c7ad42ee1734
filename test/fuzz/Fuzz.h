// The entry point of a fuzzer, which defines `readBytes`. A refusal is no finding.
#pragma once

#include "conv/Problem/Error.h"

namespace conv {
void readBytes(const std::string &bytes);
} // namespace conv

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  try {
    conv::readBytes({data, size});
  } catch (const conv::Error &) {
    return 0;
  }
  return 0;
}
