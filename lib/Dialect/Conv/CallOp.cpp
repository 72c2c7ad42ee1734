// `conv.call`: its effects and its verifier, and the older form that holds its body as text.
#include "Syntax.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace conv {

void CallOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : (*this)->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

/// Gives `body` what the function `@layer` of `source` computes.
static LogicalResult readCallSource(StringAttr source, Location at, Region &body) {
  OwningOpRef<ModuleOp> module =
      parseSourceString<ModuleOp>(source, at.getContext(), "the source of a conv.call");
  auto function = module ? module->lookupSymbol<func::FuncOp>("layer") : nullptr;
  if (!function || !function.getBody().hasOneBlock() || function.getNumResults() != 1)
    return emitError(at, "the source of a conv.call must be a function @layer with one result");
  body.takeBody(function.getBody());
  Operation *end = body.front().getTerminator();
  OpBuilder b(end);
  YieldOp::create(b, at, end->getOperand(0));
  end->erase();
  body.walk([&](Operation *op) { op->setLoc(at); });
  return success();
}

/// A buffer states its own strides, so there the tensor's encoding has no say.
static bool standsFor(Type tensor, Type operand) {
  auto ranked = dyn_cast<RankedTensorType>(tensor);
  auto buffer = dyn_cast<MemRefType>(operand);
  return ranked && buffer ? ranked.getShape() == buffer.getShape() &&
                                ranked.getElementType() == buffer.getElementType()
                          : tensor == operand;
}

static LogicalResult verifyCallBody(CallOp call, Block &body) {
  if (!llvm::equal(body.getArgumentTypes(), call.getInputs().getTypes(), standsFor))
    return call.emitOpError("has the inputs (")
           << call.getInputs().getTypes() << "), but its body takes (" << body.getArgumentTypes()
           << ")";
  for (Operation &op : body)
    if (!isa<ConvOp, MapOp, ViewOp, YieldOp>(op))
      return call.emitOpError("holds '") << op.getName() << "', but may hold conv ops only";
  Value result = cast<YieldOp>(body.getTerminator()).getValue();
  if (!result.getDefiningOp())
    return call.emitOpError("must yield the result of a conv op");
  if (Type destination = call.getDestination().getType(); !standsFor(result.getType(), destination))
    return call.emitOpError("has the destination ")
           << destination << ", but its body yields " << result.getType();
  return success();
}

LogicalResult CallOp::verifyRegions() {
  if (!hasPureTensorSemantics() && !hasPureBufferSemantics())
    return emitOpError("takes tensors or memrefs, but not both");
  if (getBodies().size() != (getSource() ? 0 : 1))
    return emitOpError("must have one body");
  if (!getSource())
    return verifyCallBody(*this, getBody());
  Region body;
  return success(succeeded(readCallSource(getSourceAttr(), getLoc(), body)) &&
                 succeeded(verifyCallBody(*this, body.front())));
}

// Bytecode has always held one string here. It is empty where the call has a body.
LogicalResult CallOp::readProperties(DialectBytecodeReader &reader, OperationState &state) {
  StringAttr source;
  if (failed(reader.readAttribute(source)))
    return failure();
  state.getOrAddProperties<Properties>().source = source.empty() ? nullptr : source;
  return success();
}

void CallOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeAttribute(StringAttr::get(getContext(), getSource().value_or("")));
}

ParseResult parseCallBody(OpAsmParser &parser, StringAttr & /*source*/,
                          SmallVectorImpl<std::unique_ptr<Region>> &bodies) {
  Region &body = *bodies.emplace_back(std::make_unique<Region>());
  if (failed(parser.parseOptionalKeyword("source")))
    return parser.parseRegion(body);
  StringAttr text;
  return failure(
      parser.parseAttribute(text, parser.getBuilder().getNoneType()) ||
      failed(readCallSource(text, parser.getEncodedSourceLoc(parser.getNameLoc()), body)));
}

void printCallBody(OpAsmPrinter &printer, Operation * /*op*/, StringAttr source,
                   MutableArrayRef<Region> bodies) {
  if (source)
    printer << "source " << source;
  else
    printer.printRegion(bodies.front());
}

void upgradeCalls(Operation *root) {
  root->walk([](CallOp stored) {
    if (!stored.getSource())
      return;
    OpBuilder b(stored);
    auto call = CallOp::create(b, stored.getLoc(), stored.getResultTypes(), stored.getInputs(),
                               stored.getDestination(), /*source=*/nullptr, /*bodiesCount=*/1);
    call->setDiscardableAttrs(stored->getDiscardableAttrDictionary());
    // The verifier has read it once already.
    (void)readCallSource(stored.getSourceAttr(), stored.getLoc(), call.getBodies().front());
    stored->replaceAllUsesWith(call);
    stored.erase();
  });
}

} // namespace conv
