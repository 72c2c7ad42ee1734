// The launch of a prebuilt GCN assembly kernel.
#pragma once

#include "conv/Problem/Arithmetic.h"

#include <map>
#include <string>

namespace conv {

struct AssemblyCall {
  std::string file, symbol;
  /// What ROCM_METADATA_VERSION is defined as when the file is assembled.
  int64_t metadataVersion = 0;
  /// Three extents each, in work-items.
  Extents grid, workgroup;
  /// The argument block. A pointer is two words of zeros here.
  std::vector<int32_t> words;
  /// The buffer whose address goes at each byte offset. Any other pointer stays null.
  std::map<int64_t, size_t> pointers;
};

} // namespace conv
