#include "Syntax.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace conv {

ParseResult parseLayouts(OpAsmParser &parser, ArrayAttr &layouts) {
  SmallVector<StringRef> names;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     [&] { return parser.parseKeyword(&names.emplace_back()); }))
    return failure();
  layouts = parser.getBuilder().getStrArrayAttr(names);
  return success();
}

void printLayouts(OpAsmPrinter &printer, Operation * /*op*/, ArrayAttr layouts) {
  printer << '[';
  llvm::interleaveComma(layouts.getAsValueRange<StringAttr>(), printer);
  printer << ']';
}

ParseResult parseWord(OpAsmParser &parser, StringAttr &word) {
  StringRef keyword;
  if (parser.parseKeyword(&keyword))
    return failure();
  word = parser.getBuilder().getStringAttr(keyword);
  return success();
}

void printWord(OpAsmPrinter &printer, Operation * /*op*/, StringAttr word) {
  printer << word.getValue();
}

ParseResult parseNumbers(OpAsmParser &parser, DenseI64ArrayAttr &numbers) {
  numbers = dyn_cast_or_null<DenseI64ArrayAttr>(DenseI64ArrayAttr::parse(parser, {}));
  return success(numbers != nullptr);
}

void printNumbers(OpAsmPrinter &printer, Operation * /*op*/, DenseI64ArrayAttr numbers) {
  numbers.print(printer);
}

ParseResult parsePadding(OpAsmParser &parser, Attribute &padding) {
  StringRef mode;
  if (failed(parser.parseOptionalKeyword(&mode)))
    return parser.parseAttribute(padding);
  padding = parser.getBuilder().getStringAttr(mode);
  return success();
}

void printPadding(OpAsmPrinter &printer, Operation * /*op*/, Attribute padding) {
  if (auto mode = dyn_cast<StringAttr>(padding))
    printer << mode.getValue();
  else
    printer << padding;
}

ParseResult parseEpilogue(OpAsmParser &parser,
                          SmallVectorImpl<OpAsmParser::UnresolvedOperand> &extras,
                          SmallVectorImpl<Type> &types, ArrayAttr &layouts, Region &region) {
  if (failed(parser.parseOptionalKeyword("epilogue")))
    return success();
  Builder &b = parser.getBuilder();
  SmallVector<OpAsmParser::Argument> arguments(1);
  SmallVector<StringRef> names;
  if (parser.parseLParen() || parser.parseArgument(arguments[0], /*allowType=*/true))
    return failure();
  while (succeeded(parser.parseOptionalComma())) {
    RankedTensorType type;
    StringRef &name = names.emplace_back();
    if (parser.parseArgument(arguments.emplace_back()) || parser.parseEqual() ||
        parser.parseOperand(extras.emplace_back()) || parser.parseColonType(type) ||
        (succeeded(parser.parseOptionalKeyword("as")) && parser.parseKeyword(&name)))
      return failure();
    types.push_back(type);
    arguments.back().type =
        type.getElementType().isInteger() ? Type(b.getI32Type()) : b.getF32Type();
  }
  if (!names.empty())
    layouts = b.getStrArrayAttr(names);
  return failure(parser.parseRParen() || parser.parseRegion(region, arguments));
}

void printEpilogue(OpAsmPrinter &printer, Operation * /*op*/, OperandRange extras, TypeRange types,
                   ArrayAttr layouts, Region &region) {
  if (region.empty())
    return;
  printer << " epilogue(";
  printer.printRegionArgument(region.getArgument(0));
  for (auto [index, extra] : llvm::enumerate(extras)) {
    printer << ", " << region.getArgument(index + 1) << " = " << extra << " : " << types[index];
    if (StringRef layout = cast<StringAttr>(layouts[index]); !layout.empty())
      printer << " as " << layout;
  }
  printer << ") ";
  printer.printRegion(region, /*printEntryBlockArgs=*/false);
}

} // namespace conv
