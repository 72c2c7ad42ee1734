#include "Checks.h"

#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Launches.h"
#include "conv/Problem/Error.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <bit>

using namespace mlir;

namespace conv::kernel {

/// The first and the last byte of a strided array, from its element zero.
static Interval bytesSpannedBy(Type element, ArrayRef<int64_t> extents, ArrayRef<int64_t> strides) {
  Interval reach;
  for (auto [extent, stride] : llvm::zip(extents, strides))
    reach = reach + Interval{0, extent - 1} * stride;
  int64_t size = bytesOf(elementTypeOf(element));
  return reach * size + Interval{0, size - 1};
}

static Interval bytesSpannedBy(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  if (llvm::is_contained(type.getShape(), 0))
    return {0, -1};
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (!type.hasStaticShape() || failed(type.getStridesAndOffset(strides, offset)) || offset != 0 ||
      llvm::any_of(strides, ShapedType::isDynamic))
    refuse("a buffer must have static extents and strides, and no offset");
  return bytesSpannedBy(type.getElementType(), type.getShape(), strides);
}

/// What the address of the buffer is a multiple of.
static int64_t alignmentOf(Value buffer) {
  auto argument = dyn_cast<BlockArgument>(buffer);
  auto function = dyn_cast<FunctionOpInterface>(buffer.getParentBlock()->getParentOp());
  auto stated =
      argument && function
          ? function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), KernelDialect::kAlign)
          : nullptr;
  return stated ? stated.getInt() : kFullAlignment;
}

void checkView(ViewOp op) {
  ArrayRef<int64_t> extents = op.getExtents(), strides = op.getStrides();
  if (size_t rank = op.getIndices().getNumResults();
      extents.size() != rank || strides.size() != rank)
    refuse("has ", rank, " indices, but ", extents.size(), " extents and ", strides.size(),
           " strides");
  if (llvm::any_of(extents, [](int64_t extent) { return extent < 0; }))
    refuse("has a negative extent");
  if (op->hasAttr(KernelDialect::kVirtual))
    return;
  Type element = op.getType().getElementType(), held = op.getBuffer().getType().getElementType();
  Interval room = bytesSpannedBy(op.getBuffer());
  if (element != held && !held.isInteger(8))
    refuse("is of ", nameOf(elementTypeOf(element)), ", but its buffer holds ",
           nameOf(elementTypeOf(held)));
  if (llvm::is_contained(extents, 0))
    return;

  int64_t offset = std::clamp(op.getOffsetAttr().getInt(), -kSaturated, kSaturated);
  Interval used = bytesSpannedBy(element, extents, strides) + Interval{offset, offset};
  if (used.low < room.low || used.high > room.high)
    refuse("spans the bytes ", used.low, " to ", used.high, ", but its buffer ", room.low, " to ",
           room.high);
  int64_t claimed = op.getAlignAttr().getInt();
  if (int64_t known = std::gcd(offset, alignmentOf(op.getBuffer()));
      claimed < bytesOf(elementTypeOf(element)) || known % claimed != 0)
    refuse("claims an alignment of ", claimed, ", which must be whole elements and divide ", known);
}

static void checkElementTypes(const Nest &nest) {
  ElementType first = nest.inputs.front().type, second = nest.inputs.back().type;
  if (first != second)
    refuse("multiplies ", nameOf(first), " by ", nameOf(second));
  if (!nest.finishes && isInteger(first) != isInteger(nest.output.type))
    refuse("needs an epilogue to store ", nameOf(nest.sumType()), " sums as ",
           nameOf(nest.output.type));
}

/// Emitters move each view along the axes that their roles give it, and along no others.
static void checkRoles(const Nest &nest, bool isTiled) {
  for (AxisId id : nest.allAxes()) {
    const Axis &axis = nest[id];
    auto keepOutOf = [&](Role role, const View &view, std::string_view name) {
      if (axis.role == role && view.uses(id))
        refuse("axis '", axis.name, "' has a role that keeps it out of ", name);
    };
    keepOutOf(Role::Reduction, nest.output, "the output");
    for (const View &extra : nest.epilogueOperands)
      keepOutOf(Role::Reduction, extra, "the epilogue's operands");
    for (const View &input : nest.inputs)
      keepOutOf(Role::Split, input, "the inputs");
    if (isTiled) {
      keepOutOf(Role::Column, nest.inputs.front(), "the first input");
      keepOutOf(Role::Row, nest.inputs.back(), "the second input");
    }
    if (axis.isParallel() && axis.role != Role::Phase && axis.extent != 1 && !nest.output.uses(id))
      refuse("the points of axis '", axis.name, "' would all store to one place");
  }
}

/// `region` takes `wanted`, and gives `yielded`.
static void checkRegion(Region &region, std::string_view name, ArrayRef<ElementType> wanted,
                        std::string_view meaning, ArrayRef<ElementType> yielded) {
  auto isType = [&](Type given, ElementType type) {
    return given == typeOf(widened(type), region.getContext());
  };
  if (!llvm::equal(region.getArgumentTypes(), wanted, isType))
    refuse("needs ", name, " of ", wanted.size(), " arguments: ", meaning, ", widened");
  for (Operation &inner : region.front())
    if (!isa<YieldOp>(inner) && !roundsToHalf(inner) &&
        (!isEpilogueOp(inner) || !llvm::all_of(inner.getResultTypes(), isEpilogueType)))
      refuse("'", inner.getName().getStringRef().str(), "' cannot be part of ", name);
  auto yield = region.front().empty() ? nullptr : dyn_cast<YieldOp>(region.front().back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), yielded, isType))
    refuse("needs ", name, " that yields ",
           join(llvm::map_to_vector(yielded, [](ElementType it) { return nameOf(widened(it)); }),
                ", "));
}

static std::vector<ElementType> withTypesOf(std::vector<ElementType> types, ArrayRef<View> views) {
  for (const View &view : views)
    types.push_back(view.type);
  return types;
}

static void checkTail(NestOp op, const Nest &nest, const Tail &tail) {
  std::vector<ElementType> yielded;
  for (auto [kind, view] : llvm::zip(tail.kinds, nest.writtenViews())) {
    if (kind != StoreKind::Element && isInteger(view->type))
      refuse("cannot store a sum as ", nameOf(view->type));
    yielded.insert(yielded.end(), kind > StoreKind::Sum ? 3 : 1, view->type);
  }
  ElementType first = nest.isMap() ? nest.inputs.front().type : nest.output.type;
  checkRegion(op.getTail(), "a tail", withTypesOf({first}, tail.loads), "the result and each load",
              yielded);
}

static void checkRegions(NestOp op, const Nest &nest) {
  if (nest.finishes)
    checkRegion(op.getEpilogue(), "an epilogue",
                withTypesOf({nest.sumType()}, nest.epilogueOperands), "the sum and each operand",
                nest.output.type);
  else if (!nest.epilogueOperands.empty())
    refuse("has extra operands, but no epilogue");
  if (nest.tail)
    checkTail(op, nest, *nest.tail);
  if (!nest.prologue)
    return;
  const View &input = nest.inputs[nest.prologue->input];
  checkRegion(op.getPrologue(), "a prologue", withTypesOf({}, nest.prologue->loads), "each load",
              input.type);
  for (const View &load : nest.prologue->loads)
    if (load.dims.size() != input.dims.size())
      refuse("a prologue's loads must have the ", input.dims.size(), " dimensions of its input");
}

static void checkMap(const Nest &nest) {
  if (!nest.tail || nest.finishes || nest.prologue)
    refuse("needs a tail, and no other region");
  for (const Axis &axis : nest.axes)
    if (!llvm::is_contained({Role::Batch, Role::Row, Role::Split, Role::Derived}, axis.role))
      refuse("axis '", axis.name, "' must be a batch, row, split or derived axis");
  if (nest.axesOf(Role::Batch).empty() || nest.axesOf(Role::Row).empty())
    refuse("needs a batch axis and a row axis");
}

void checkNest(NestOp op, size_t inputs) {
  if (op.getInputs().size() != inputs)
    refuse("takes ", inputs, " inputs, not ", op.getInputs().size());
  SmallVector<Value> buffers;
  PlannedLaunch planned = readNest(op, buffers);
  if (isa<MapOp>(*op)) {
    checkMap(planned.nest);
  } else {
    checkElementTypes(planned.nest);
    checkRoles(planned.nest, planned.tile.has_value());
  }
  checkRegions(op, planned.nest);
  llvm::for_each(buffers, placeOf);
}

void checkLaunch(LaunchOp op) {
  llvm::for_each(op.getBuffers(), placeOf);
  if (ArrayAttr maps = op.getMapsAttr())
    for (auto map : maps.getAsRange<TensorMapAttr>())
      if (map.getBuffer() < 0 || map.getBuffer() >= std::ssize(op.getBuffers()))
        refuse("has ", op.getBuffers().size(), " buffers, but a tensor map of buffer ",
               map.getBuffer());
}

void checkCall(CallAsmOp op) {
  llvm::for_each(op.getBuffers(), placeOf);
  if (size_t count = op.getBuffers().size();
      op.getOffsets().size() != count || op.getSlots().size() != count)
    refuse("needs an offset and a slot for each of its ", count, " buffers");
  int64_t bytes = 4 * std::ssize(op.getWords());
  for (int64_t slot : op.getSlots())
    if (slot < 0 || slot > bytes - 8)
      refuse("has no room for an address at byte ", slot, " of its ", bytes);
  for (ArrayRef<int64_t> shape : {op.getGrid(), op.getWorkgroup()})
    if (shape.size() != 3 || *llvm::min_element(shape) < 1)
      refuse("needs a grid and a workgroup of three positive extents");
}

} // namespace conv::kernel
