// Filters that hold the same values in every call, so that work on them can be kept.
#pragma once

#include "conv/Dialect/Conv/Problems.h"

namespace conv {

/// A unit attribute on a forward op or a data gradient.
constexpr llvm::StringLiteral kConstantFilter = "conv.constant_filter";

/// Whether the module itself holds the op's filter, as a constant or a constant global.
bool readsConstantOfModule(ConvOp op);
/// A checksum of that constant's elements, or else 0.
uint64_t fingerprintOfFilter(ConvOp op);

} // namespace conv
