#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace conv {

void registerForeignDialects(mlir::DialectRegistry &registry);

} // namespace conv
