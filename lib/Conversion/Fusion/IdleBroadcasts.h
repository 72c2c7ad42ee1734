// TOSA broadcasts a dynamic extent that turns out to be 1, so upstream lowers an elementwise op
// with an `scf.if` around a copy of each operand.
#pragma once

#include "mlir/IR/Operation.h"

namespace conv {

/// Drops each such branch whose copy provably has the shape of its source.
void dropIdleBroadcasts(mlir::Operation *root);

} // namespace conv
