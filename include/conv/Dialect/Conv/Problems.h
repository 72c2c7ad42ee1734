// Between the conv dialect and the plain descriptions that solvers work on.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/Problem/Target.h"

namespace conv {

mlir::Type typeOf(ElementType type, mlir::MLIRContext *context);
std::optional<ElementType> findElementType(mlir::Type type);
/// Refuses a type that is not in the table.
ElementType elementTypeOf(mlir::Type type);

/// The tensor of `type`, with its dimensions in the order of the type.
Tensor storedTensorOf(mlir::RankedTensorType type);
/// The same in logical order, where `layout` is a permutation of `letters`.
Tensor tensorOf(mlir::RankedTensorType type, std::string_view layout, std::string_view letters);
/// The shape of the type that holds these logical extents in `layout`.
Extents shapeOf(const Extents &extents, std::string_view layout, std::string_view letters);
/// The letters of `operand`'s dimensions in logical order.
std::string lettersOf(Operand operand, Direction direction, size_t rank);

struct LaidOutType {
  mlir::RankedTensorType type;
  std::string layout;
};
/// The inverse of `tensorOf`. The type has an encoding only if no layout says it all.
LaidOutType typeOf(const Tensor &tensor, std::string_view letters, mlir::MLIRContext *context);

/// The problem of `op`, unchecked. It may have dynamic extents.
Problem problemOf(ConvOp op);
/// The same of a verified op, with the summary of its epilogue. Refuses dynamic extents.
Problem staticProblemOf(ConvOp op);
/// The rank of the images of an op with these layouts.
size_t rankOf(mlir::ArrayAttr layouts, Direction direction);

/// The `conv.target` of the nearest op around `op`, itself included, that has one; or null.
TargetAttr targetAround(mlir::Operation *op);
Target targetOf(TargetAttr attribute);
/// The arithmetic of the module's `target`, made local if the op asks for that.
Math mathOf(ConvOp op, TargetAttr target);

} // namespace conv
