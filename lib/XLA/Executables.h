// The code for each convolution that XLA's programs hold.
#pragma once

#include "conv-c/Conv.h"

#include <compare>
#include <string_view>

namespace conv::xla {

constexpr int kCpu = -1;
constexpr int64_t kNoLimit = -1;

/// All that decides an executable. None of it is local to the process, so a program that XLA
/// stored runs in another.
struct Request {
  /// One function, in the conv dialect.
  std::string_view source;
  std::string_view math;
  /// A CUDA ordinal, or kCpu.
  int device = kCpu;
  int64_t workspaceLimit = kNoLimit;

  auto operator<=>(const Request &) const = default;
};

/// Throws the C API's message, unless `status` is success.
void check(ConvStatus status);

/// Compiled on first use and never freed, since a command buffer may launch it at any time.
const ConvExecutable *executableFor(const Request &request);

} // namespace conv::xla
