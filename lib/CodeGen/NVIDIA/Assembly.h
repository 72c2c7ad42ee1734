// Inline PTX, for the few things that the NVVM dialect cannot say.
#pragma once

#include "conv/CodeGen/Code.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace conv::ptx {

/// Has side effects, so that LLVM neither moves nor merges it.
inline Value assembly(Code &code, mlir::Type result, const std::string &text,
                      const std::string &constraints, mlir::ValueRange operands) {
  return mlir::LLVM::InlineAsmOp::create(
             code.b, result ? mlir::TypeRange(result) : mlir::TypeRange(), operands, text,
             constraints, /*has_side_effects=*/true,
             /*is_align_stack=*/false, mlir::LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

inline mlir::Type structOf(mlir::Type member, int64_t count) {
  return mlir::LLVM::LLVMStructType::getLiteral(member.getContext(),
                                                llvm::SmallVector<mlir::Type>(count, member));
}

inline Values membersOf(Code &code, Value aggregate) {
  Values members;
  auto count = std::ssize(mlir::cast<mlir::LLVM::LLVMStructType>(aggregate.getType()).getBody());
  for (int64_t member = 0; member < count; ++member)
    members.push_back(mlir::LLVM::ExtractValueOp::create(code.b, aggregate, member));
  return members;
}

} // namespace conv::ptx
