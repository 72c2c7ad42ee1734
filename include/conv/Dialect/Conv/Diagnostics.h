// Between the exceptions of plain code and MLIR's diagnostics.
#pragma once

#include "conv/Problem/Error.h"
#include "mlir/IR/Diagnostics.h"

namespace conv {

/// Runs `work`, and reports its `Error`, if it throws one, through `emit`. The status travels as
/// the diagnostic's metadata.
template <class Work>
mlir::LogicalResult reportErrors(llvm::function_ref<mlir::InFlightDiagnostic()> emit, Work &&work) {
  try {
    std::forward<Work>(work)();
    return mlir::success();
  } catch (const Error &error) {
    mlir::InFlightDiagnostic diagnostic = emit() << std::string(error.what());
    diagnostic.getUnderlyingDiagnostic()->getMetadata().emplace_back(
        static_cast<int>(error.status));
    return diagnostic;
  }
}

template <class Work> mlir::LogicalResult reportErrors(mlir::Location location, Work &&work) {
  return reportErrors([&] { return mlir::emitError(location); }, std::forward<Work>(work));
}

inline Status statusOf(mlir::Diagnostic &diagnostic) {
  auto &metadata = diagnostic.getMetadata();
  return metadata.empty() ? Status::BadParm : static_cast<Status>(metadata.front().getAsInteger());
}

} // namespace conv
