// The parts of the ops' syntax that the declarative format cannot express.
#pragma once

#include "mlir/IR/OpImplementation.h"

namespace conv {

/// `[nhwc, khwc, nhwc]`
mlir::ParseResult parseLayouts(mlir::OpAsmParser &parser, mlir::ArrayAttr &layouts);
void printLayouts(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::ArrayAttr layouts);

/// `nhwc`
mlir::ParseResult parseWord(mlir::OpAsmParser &parser, mlir::StringAttr &word);
void printWord(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::StringAttr word);

/// `[2, 2]`
mlir::ParseResult parseNumbers(mlir::OpAsmParser &parser, mlir::DenseI64ArrayAttr &numbers);
void printNumbers(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                  mlir::DenseI64ArrayAttr numbers);

/// `same`, `valid`, or `[1, [0, 1]]`
mlir::ParseResult parsePadding(mlir::OpAsmParser &parser, mlir::Attribute &padding);
void printPadding(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::Attribute padding);

/// Nothing, or `epilogue(%sum: f32, %b = %bias : tensor<64xf32> as c) { ... }`
mlir::ParseResult parseEpilogue(mlir::OpAsmParser &parser,
                                llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &extras,
                                llvm::SmallVectorImpl<mlir::Type> &types, mlir::ArrayAttr &layouts,
                                mlir::Region &region);
void printEpilogue(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::OperandRange extras,
                   mlir::TypeRange types, mlir::ArrayAttr layouts, mlir::Region &region);

/// A region, or the `source "..."` of stored IR.
mlir::ParseResult parseCallBody(mlir::OpAsmParser &parser, mlir::StringAttr &source,
                                llvm::SmallVectorImpl<std::unique_ptr<mlir::Region>> &bodies);
void printCallBody(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::StringAttr source,
                   llvm::MutableArrayRef<mlir::Region> bodies);

} // namespace conv
