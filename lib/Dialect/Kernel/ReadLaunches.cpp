#include "Names.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Formulas.h"
#include "conv/Dialect/Kernel/Launches.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace conv::kernel {

template <class Enum, size_t N>
static Enum enumOf(std::string_view name, const std::array<std::string_view, N> &names) {
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    refuse("'", name, "' is not one of ", join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

Place placeOf(Value buffer) {
  auto function = buffer.getParentRegion()->getParentOfType<func::FuncOp>();
  if (buffer.getDefiningOp<ScratchOp>() ||
      (function && llvm::is_contained(function.getArguments(), buffer)))
    return {buffer};
  auto part = buffer.getDefiningOp<memref::ViewOp>();
  if (!part || !function || function.getNumArguments() == 0 ||
      part.getSource() != function.getArguments().back() || !part.getType().hasStaticShape() ||
      !part.getType().getElementType().isInteger(8))
    refuse("a buffer must be an argument, the scratch, or bytes of the last argument");
  int64_t offset = getConstantIntValue(part.getByteShift()).value_or(-1);
  if (MemRefType whole = part.getSource().getType();
      offset < 0 || offset % kWorkspaceAlignment != 0 || !whole.hasStaticShape() ||
      part.getType().getNumElements() > whole.getNumElements() - offset)
    refuse("a part of the workspace must lie within it, at a constant multiple of ",
           kWorkspaceAlignment, " bytes");
  return {part.getSource(), offset};
}

static Linear linearOf(AffineExpr expression) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expression))
    return AxisId{dim.getPosition()};
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (expression.getKind() == AffineExprKind::Add)
    return linearOf(binary.getLHS()) + linearOf(binary.getRHS());
  if (expression.getKind() == AffineExprKind::Mul && isa<AffineConstantExpr>(binary.getRHS()))
    return linearOf(binary.getLHS()) * linearOf(binary.getRHS()).constant;
  refuse("an index must be a linear function of the axes");
}

static std::vector<Linear> indicesOf(AffineMap map, size_t axes) {
  if (map.getNumDims() != axes)
    refuse("has ", axes, " axes, but a map takes ", map.getNumDims());
  std::vector<Linear> indices;
  for (AffineExpr result : map.getResults())
    indices.push_back(linearOf(result));
  return indices;
}

static View readView(Value value, size_t axes, SmallVectorImpl<Value> &buffers) {
  auto op = value.getDefiningOp<ViewOp>();
  if (!op)
    refuse("operands must come from kernel.view");
  if (!llvm::is_contained(buffers, op.getBuffer()))
    buffers.push_back(op.getBuffer());
  size_t buffer = llvm::find(buffers, op.getBuffer()) - buffers.begin();
  View view{{buffer, static_cast<int64_t>(op.getOffset())},
            elementTypeOf(op.getType().getElementType()),
            static_cast<int64_t>(op.getAlign())};
  for (auto [index, extent, stride] :
       llvm::zip(indicesOf(op.getIndices(), axes), op.getExtents(), op.getStrides()))
    view.dims.push_back({index, extent, stride});
  restoreFormulas(op, sizesIn(view));
  return view;
}

static Axis readAxis(AxisAttr attribute, size_t axes) {
  Axis axis{attribute.getName().str(), enumOf<Role>(attribute.getRole(), kRoleNames),
            attribute.getExtent(),     0,
            attribute.getDivisor(),    std::nullopt};
  if (axis.extent < 1 || axis.divisor < 1)
    refuse("axis '", axis.name, "' needs a positive extent and divisor");
  if (AffineMapAttr numerator = attribute.getNumerator())
    for (const Linear &index : indicesOf(numerator.getValue(), axes))
      axis.numerator = index;
  if (attribute.getLimit() >= 0)
    axis.limit = AxisId{static_cast<size_t>(attribute.getLimit())};
  return axis;
}

static void checkDerivations(const Nest &nest) {
  for (const Axis &axis : nest.axes) {
    if (axis.limit &&
        (axis.limit->index >= nest.axes.size() || nest[*axis.limit].role != Role::Derived))
      refuse("the limit of axis '", axis.name, "' must be a derived axis");
    for (auto [source, coefficient] : axis.numerator.terms)
      if (nest[source].role != Role::Phase)
        refuse("axis '", axis.name, "' may be derived from phase axes only");
  }
}

static RegisterTile readRegisterTile(RegistersAttr attribute, size_t axes) {
  RegisterTile registerTile{attribute.getSizes().asArrayRef().vec()};
  if (attribute.getLanes() >= 0)
    registerTile.laneAxis = AxisId{static_cast<size_t>(attribute.getLanes())};
  if (registerTile.sizes.size() != axes || registerTile.laneAxis >= AxisId{axes} ||
      llvm::any_of(registerTile.sizes, [](int64_t size) { return size < 1; }))
    refuse("the tile needs a positive size for each of ", axes, " axes, and lanes along one");
  return registerTile;
}

static std::vector<View> takeLast(std::vector<View> &views, size_t count) {
  if (count > views.size())
    refuse("has too few extra operands for its prologue and its tail");
  std::vector<View> last(views.end() - static_cast<ptrdiff_t>(count), views.end());
  views.resize(views.size() - count);
  return last;
}

template <class Element> static SmallVector<Element> listOf(NestOp op, StringRef name) {
  auto list = op->getAttrOfType<ArrayAttr>(name);
  if (!list || !llvm::all_of(list, llvm::IsaPred<Element>))
    refuse("needs a list as ", name.str());
  return llvm::to_vector(list.getAsRange<Element>());
}

/// Takes the views of the tail and of the prologue out of the epilogue's operands.
static void readTailAndPrologue(NestOp op, Nest &nest) {
  if (!op.getTail().empty()) {
    Tail &tail = nest.tail.emplace();
    for (StringAttr kind : listOf<StringAttr>(op, KernelDialect::kStores))
      tail.kinds.push_back(enumOf<StoreKind>(kind.getValue(), kStoreNames));
    tail.stores = takeLast(nest.epilogueOperands, tail.kinds.size() - 1);
    tail.loads = takeLast(nest.epilogueOperands, op.getTail().getNumArguments() - size_t{1});
  }
  if (!op.getPrologue().empty()) {
    auto input = op->getAttrOfType<IntegerAttr>(KernelDialect::kPrologueInput);
    if (!input || input.getValue().uge(nest.inputs.size()))
      refuse("has a prologue, and must name one of its inputs for it");
    nest.prologue = {input.getValue().getZExtValue(),
                     takeLast(nest.epilogueOperands, op.getPrologue().getNumArguments())};
  }
}

static Stretch readStretch(StretchAttr it, size_t axes) {
  std::vector<Linear> indices = indicesOf(it.getIndex().getValue(), axes);
  if (static_cast<size_t>(it.getAxis()) >= axes || indices.size() != 1 || it.getExtent() < 1 ||
      it.getRepeat() < 1)
    refuse("a stretch needs one of the axes, one index, and a positive extent and repeat");
  return {AxisId{static_cast<size_t>(it.getAxis())},
          indices.front(),
          it.getExtent(),
          it.getRepeat(),
          enumOf<Edge>(it.getEdge(), kEdgeNames),
          it.getFill().getValueAsDouble()};
}

PlannedLaunch readNest(NestOp op, SmallVectorImpl<Value> &buffers) {
  PlannedLaunch planned;
  Nest &nest = planned.nest;
  size_t axes = op.getAxes().size();
  for (auto axis : op.getAxes().getAsRange<AxisAttr>())
    nest.axes.push_back(readAxis(axis, axes));
  restoreFormulas(op, sizesIn(nest.axes));
  checkDerivations(nest);
  for (Value input : op.getInputs())
    nest.inputs.push_back(readView(input, axes, buffers));
  nest.output = readView(op.getOutput(), axes, buffers);
  for (Value extra : op.getExtras())
    nest.epilogueOperands.push_back(readView(extra, axes, buffers));
  nest.finishes = !op.getEpilogue().empty();
  readTailAndPrologue(op, nest);
  if (op->hasAttr(KernelDialect::kStretches))
    for (StretchAttr stretch : listOf<StretchAttr>(op, KernelDialect::kStretches))
      nest.stretches.push_back(readStretch(stretch, axes));

  auto loop = dyn_cast<RepeatOp>(op->getParentOp());
  if (int64_t turns = loop ? loop.getTurns() : 1; nest.volumeOf(Role::Repeat) != turns)
    refuse("repeats ", nest.volumeOf(Role::Repeat), " times, but is run ", turns, " times");
  if (auto transform = dyn_cast<TransformOp>(*op)) {
    planned.transform = {enumOf<Basis>(transform.getBasis(), kBasisNames),
                         enumOf<Factor>(transform.getFactor(), kFactorNames)};
    planned.transform->check(nest);
  }
  if (auto stencil = dyn_cast<StencilOp>(*op))
    planned.registers = readRegisterTile(stencil.getRegisters(), axes);
  if (auto contract = dyn_cast<ContractOp>(*op)) {
    for (Role role : {Role::Row, Role::Column, Role::Reduction})
      if (nest.axesOf(role).empty())
        refuse("needs a ", kRoleNames.at(static_cast<size_t>(role)), " axis");
    TileAttr tile = contract.getTile();
    planned.tile = {enumOf<Engine>(tile.getEngine(), kEngineNames),
                    tile.getRows(),
                    tile.getColumns(),
                    tile.getDepth(),
                    tile.getSlides(),
                    tile.getResident(),
                    {tile.getGathersRows(), tile.getGathersColumns()},
                    tile.getTriples(),
                    tile.getMulticast() < 0 ? std::nullopt
                                            : std::optional<size_t>(tile.getMulticast()),
                    tile.getClusterParts()};
  }
  return planned;
}

static Launch readCall(CallAsmOp op) {
  ArrayRef<int32_t> words = op.getWords();
  PrebuiltCall call{op.getCode().value_or("").str(),
                    {reinterpret_cast<const char *>(words.data()), words.size() * sizeof(int32_t)},
                    op.getSlots().vec(),
                    op.getOffsets().vec()};
  for (auto [items, perGroup] : llvm::zip(op.getGrid(), op.getWorkgroup()))
    call.shape.push_back(ceilDiv(items, perGroup));
  llvm::append_range(call.shape, op.getWorkgroup());
  return {.kernel = op.getSymbol().str(), .call = call};
}

static Launch readGenerated(LaunchOp op) {
  Launch launch{.kernel = op.getKernel().str(),
                .blocks = static_cast<int64_t>(op.getBlocks()),
                .threads = static_cast<int64_t>(op.getThreads()),
                .localBytes = static_cast<int64_t>(op.getLocalBytes()),
                .arguments = argumentsOf(op),
                .limits = limitsOf(op),
                .multiplies = op.getMultiplies(),
                .movesRegisters = op.getMovesRegisters()};
  auto list = [](DenseI64ArrayAttr values) { return values.asArrayRef().vec(); };
  if (ArrayAttr maps = op.getMapsAttr())
    for (auto map : maps.getAsRange<TensorMapAttr>())
      launch.maps.push_back({map.getBuffer(), map.getOffset(), elementTypeOf(map.getElement()),
                             sizesOf(list(map.getExtents())), sizesOf(list(map.getStrides())),
                             list(map.getBox()), list(map.getSteps()), list(map.getLower()),
                             sizesOf(list(map.getUpper()))});
  restoreFormulas(op, sizesIn(launch));
  return launch;
}

static_assert(kWorkspaceAlignment % kWorkspaceUnit == 0);

Launch readLaunch(Operation *op, int64_t arguments) {
  Launch launch =
      isa<LaunchOp>(op) ? readGenerated(cast<LaunchOp>(op)) : readCall(cast<CallAsmOp>(op));
  for (Value buffer : op->getOperands()) {
    Place place = placeOf(buffer);
    auto argument = dyn_cast<BlockArgument>(place.buffer);
    bool isArgument = argument && place.offset == 0;
    launch.buffers.push_back(isArgument ? argument.getArgNumber()
                                        : arguments + place.offset / kWorkspaceUnit);
  }
  return launch;
}

} // namespace conv::kernel
