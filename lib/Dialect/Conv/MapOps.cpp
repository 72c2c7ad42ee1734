// The syntax and the verifiers of `conv.map` and `conv.view`.
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Maps.h"

using namespace mlir;

namespace conv {

/// `tensor<64xf32> as c`
static ParseResult parseLaidOutType(OpAsmParser &parser, SmallVectorImpl<Type> &types,
                                    SmallVectorImpl<StringRef> &layouts) {
  RankedTensorType type;
  StringRef &layout = layouts.emplace_back();
  if (parser.parseType(type) ||
      (succeeded(parser.parseOptionalKeyword("as")) && parser.parseKeyword(&layout)))
    return failure();
  types.push_back(type);
  return success();
}

static void printLaidOutType(OpAsmPrinter &printer, const LaidOut &tensor) {
  printer << tensor.type() << (tensor.layout.empty() ? "" : " as ") << tensor.layout;
}

ParseResult MapOp::parse(OpAsmParser &parser, OperationState &result) {
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  SmallVector<StringRef> inputLayouts, resultLayouts, kinds;
  auto parseInput = [&] {
    if (parser.parseArgument(arguments.emplace_back()) || parser.parseEqual() ||
        parser.parseOperand(operands.emplace_back()) || parser.parseColon() ||
        parseLaidOutType(parser, types, inputLayouts))
      return failure();
    arguments.back().type = widened(types.back());
    return success();
  };
  auto parseResult = [&] {
    (void)parser.parseOptionalKeyword(&kinds.emplace_back(), {kSumKind, kMeanKind, kVarianceKind});
    return parseLaidOutType(parser, result.types, resultLayouts);
  };
  StringRef placement;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseInput) ||
      parser.resolveOperands(operands, types, parser.getNameLoc(), result.operands) ||
      parser.parseArrow() ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseResult) ||
      (succeeded(parser.parseOptionalKeyword(kPlacement)) && parser.parseKeyword(&placement)) ||
      parser.parseOptionalAttrDictWithKeyword(result.attributes))
    return failure();
  Builder &b = parser.getBuilder();
  Properties &properties = result.getOrAddProperties<Properties>();
  properties.input_layouts = b.getStrArrayAttr(inputLayouts);
  properties.result_layouts = b.getStrArrayAttr(resultLayouts);
  properties.result_kinds = b.getStrArrayAttr(kinds);
  properties.placement = placement.empty() ? nullptr : b.getStringAttr(placement);
  return parser.parseRegion(*result.addRegion(), arguments);
}

void MapOp::print(OpAsmPrinter &printer) {
  printer << '(';
  llvm::interleaveComma(getBody().getArguments(), printer, [&](BlockArgument argument) {
    printer << argument << " = " << getOperand(argument.getArgNumber()) << " : ";
    printLaidOutType(printer, operandOf(*this, argument.getArgNumber()));
  });
  printer << ") -> (";
  llvm::interleaveComma(llvm::seq(getNumResults()), printer, [&](unsigned result) {
    StringRef kind = kindOf(*this, result);
    printer << kind << (kind.empty() ? "" : " ");
    printLaidOutType(printer, resultOf(*this, result));
  });
  printer << ')';
  if (std::optional<StringRef> placement = getPlacement())
    printer << ' ' << kPlacement << ' ' << *placement;
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(), getAttributeNames());
  printer << ' ';
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

static void checkLaidOut(const LaidOut &tensor, std::string_view letters) {
  if (!tensor.type().hasStaticShape() || llvm::is_contained(tensor.type().getShape(), 0))
    refuse("takes static extents above zero, but a tensor is ",
           describe(tensor.type().getShape().vec()));
  if (size_t rank = storedTensorOf(tensor.type()).rank(); rank != tensor.layout.size())
    refuse("has a tensor of ", rank, " dimensions, but '", tensor.layout, "' names ",
           tensor.layout.size());
  for (auto [place, letter] : llvm::enumerate(tensor.layout))
    if (letters.find(letter) == std::string_view::npos || tensor.placeOf(letter) != place)
      refuse("'", tensor.layout, "' must name different dimensions among ", letters);
}

static void checkStored(const LaidOut &result) {
  if (storedTensorOf(result.type()).mayOverlapItself())
    refuse("has a result that may overlap itself");
}

static void checkPlacement(std::optional<StringRef> placement, ArrayRef<StringRef> allowed) {
  if (placement && !llvm::is_contained(allowed, *placement))
    refuse("placement is '", placement->str(), "', but must be one of ", llvm::join(allowed, ", "));
}

/// `groups` is the number of groups that an earlier tensor has, or 1.
static void checkExtents(const LaidOut &tensor, const LaidOut &first, bool isWhole,
                         int64_t &groups) {
  checkLaidOut(tensor, first.layout);
  for (char letter : first.layout) {
    int64_t given = tensor.extent(letter), wanted = first.extent(letter);
    if (given == wanted || (given == 1 && !isWhole))
      continue;
    if (isWhole || letter != 'c' || wanted % given != 0)
      refuse("has a tensor with extent ", given, " along ", letter, ", but the first operand has ",
             wanted);
    if (int64_t before = std::exchange(groups, given); before != 1 && before != given)
      refuse("has tensors with ", before, " and with ", given, " groups of channels");
  }
}

static void checkMapOp(MapOp op) {
  size_t inputs = op.getNumOperands(), results = op.getNumResults();
  if (inputs == 0 || results == 0 || inputs + results > kMostMapTensors)
    refuse("needs an operand and a result, and takes at most ", kMostMapTensors, " of both");
  if (op.getInputLayouts().size() != inputs || op.getResultLayouts().size() != results ||
      op.getResultKinds().size() != results)
    refuse("needs a layout for each operand, and a layout and a kind for each result");
  checkPlacement(op.getPlacement(), {kAlone, kInTail, kInPrologue});
  LaidOut first = operandOf(op, 0);
  checkLaidOut(first, "nkcdhw");
  int64_t groups = 1;
  for (unsigned input = 1; input < inputs; ++input)
    checkExtents(operandOf(op, input), first, /*isWhole=*/false, groups);
  for (unsigned number = 0; number < results; ++number) {
    LaidOut result = resultOf(op, number);
    StringRef kind = kindOf(op, number);
    if (!llvm::is_contained<StringRef>({"", kSumKind, kMeanKind, kVarianceKind}, kind))
      refuse("has a result of the kind '", kind.str(), "', which is not sum, mean or variance");
    if (!kind.empty() && result.type().getElementType().isInteger())
      refuse("takes a ", kind.str(), " in floats, but result ", number, " has integers");
    checkExtents(result, first, /*isWhole=*/kind.empty(), groups);
    checkStored(result);
  }
}

LogicalResult MapOp::verify() {
  return reportErrors([&] { return emitOpError(); }, [&] { checkMapOp(*this); });
}

LogicalResult MapOp::verifyRegions() {
  Block &body = getBody().front();
  auto widenedAll = [](TypeRange types) {
    return llvm::map_to_vector(types, [](Type type) { return widened(type); });
  };
  if (SmallVector<Type> wanted = widenedAll(getOperandTypes());
      !llvm::equal(body.getArgumentTypes(), wanted))
    return emitOpError("region must take (") << wanted << "): each operand, widened";
  for (Operation &inner : body) {
    if (!isEpilogueOp(inner))
      return inner.emitOpError("cannot be part of a map");
    for (Type type : inner.getResultTypes())
      if (!isEpilogueType(type) && !roundsToHalf(inner))
        return inner.emitOpError("gives ") << type << ", but a map works in f32 and integers";
  }
  if (SmallVector<Type> wanted = widenedAll(getResultTypes());
      body.empty() || !isa<YieldOp>(body.back()) ||
      !llvm::equal(body.back().getOperandTypes(), wanted))
    return emitOpError("region must yield (") << wanted << "): each result, widened";
  return success();
}

static void checkStretching(const Stretching &it, char letter, int64_t extent) {
  int64_t length = saturatingMultiply(extent, it.repeat), pad = std::max(it.low, it.high);
  if (it.repeat < 1 || std::min(it.low, it.high) < 0)
    refuse("must upsample by at least 1 and pad by at least 0 along ", letter);
  if ((it.edge == Edge::Reflect && pad >= length) || (it.edge == Edge::Circular && pad > length))
    refuse("cannot take a ", kEdgeNames.at(static_cast<size_t>(it.edge)), " pad of ", pad, " from ",
           length, " pixels along ", letter);
}

static void checkFill(ViewOp op) {
  auto integer = dyn_cast<IntegerType>(op.getType().getElementType());
  APSInt whole(integer ? integer.getWidth() : 1, /*isUnsigned=*/false);
  bool isExact = true;
  if (std::optional<APFloat> fill = op.getFill();
      fill && integer && !fill->isZero() &&
      fill->convertToInteger(whole, APFloat::rmTowardZero, &isExact) != APFloat::opOK)
    refuse("has a fill that is not an i", integer.getWidth());
}

static void checkViewOp(ViewOp op) {
  LaidOut result{op.getResult(), op.getLayout().str()};
  size_t rank = result.layout.size();
  if (rank < 3 || rank > 5 || op.getSources().empty())
    refuse("needs a source, and a layout with n, c and 1 to 3 spatial dimensions");
  std::string letters = dimensionLetters(rank, /*isFilter=*/false);
  checkLaidOut(result, letters);
  checkStored(result);
  checkPlacement(op.getPlacement(), {kAlone, kInPrologue});
  checkFill(op);
  std::vector<Stretching> stretchings = stretchingsOf(op);
  int64_t channels = 0;
  for (Value value : op.getSources()) {
    LaidOut source{value, result.layout};
    checkLaidOut(source, letters);
    if (source.type().getElementType() != result.type().getElementType())
      refuse("needs sources of its result's element type");
    channels = saturatingAdd(channels, source.extent('c'));
    for (auto [letter, it] : llvm::zip(result.layout, stretchings)) {
      checkStretching(it, letter, source.extent(letter));
      if (letter != 'c' && it.of(source.extent(letter)) != result.extent(letter))
        refuse("makes ", it.of(source.extent(letter)), " of a source's ", source.extent(letter),
               " along ", letter, ", but its result has ", result.extent(letter));
    }
  }
  if (channels != result.extent('c'))
    refuse("has sources with ", channels, " channels in all, but its result has ",
           result.extent('c'));
}

LogicalResult ViewOp::verify() {
  return reportErrors([&] { return emitOpError(); }, [&] { checkViewOp(*this); });
}

} // namespace conv
