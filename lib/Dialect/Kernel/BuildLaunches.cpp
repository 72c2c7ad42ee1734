#include "Names.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Formulas.h"
#include "conv/Dialect/Kernel/Launches.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace conv::kernel {

Value buildPart(ImplicitLocOpBuilder &b, Place start, int64_t bytes) {
  Value offset = arith::ConstantIndexOp::create(b, start.offset);
  return memref::ViewOp::create(b, MemRefType::get({bytes}, b.getI8Type()), start.buffer, offset,
                                ValueRange());
}

static AffineMapAttr mapOf(Builder &b, const Nest &nest, ArrayRef<Linear> indices) {
  SmallVector<AffineExpr> results;
  for (const Linear &index : indices) {
    AffineExpr sum = b.getAffineConstantExpr(0);
    for (auto [axis, coefficient] : index.terms)
      sum = sum + b.getAffineDimExpr(axis.index) * coefficient;
    results.push_back(sum + index.constant);
  }
  return AffineMapAttr::get(AffineMap::get(nest.axes.size(), 0, results, b.getContext()));
}

static Value buildView(ImplicitLocOpBuilder &b, const Nest &nest, View view,
                       ArrayRef<Place> places) {
  std::vector<Linear> indices;
  Extents extents, strides;
  for (const Dimension &dim : view.dims) {
    indices.push_back(dim.index);
    extents.push_back(dim.extent.typical());
    strides.push_back(dim.stride.typical());
  }
  const Place &place = places[view.address.buffer];
  view.address.offset += place.offset;
  auto op = ViewOp::create(b, ViewType::get(b.getContext(), typeOf(view.type, b.getContext())),
                           place.buffer, view.address.offset.typical(),
                           mapOf(b, nest, indices).getValue(), extents, strides, view.alignment);
  keepFormulas(op, sizesIn(view));
  return op;
}

static ArrayAttr axesOf(Builder &b, const Nest &nest) {
  SmallVector<Attribute> axes;
  for (const Axis &axis : nest.axes)
    axes.push_back(
        AxisAttr::get(b.getContext(), axis.name, kRoleNames.at(static_cast<size_t>(axis.role)),
                      axis.extent.typical(),
                      axis.role == Role::Derived ? mapOf(b, nest, axis.numerator) : nullptr,
                      axis.divisor, axis.limit ? static_cast<int64_t>(axis.limit->index) : -1));
  return b.getArrayAttr(axes);
}

static NestOp buildNestOp(ImplicitLocOpBuilder &b, const PlannedLaunch &planned,
                          ArrayRef<Place> places) {
  const Nest &nest = planned.nest;
  auto build = [&](const View &view) { return buildView(b, nest, view, places); };
  SmallVector<Value> inputs = llvm::to_vector(llvm::map_range(nest.inputs, build));
  Value output = build(nest.output);
  SmallVector<Value> extras = llvm::to_vector(llvm::map_range(nest.epilogueOperands, build));
  if (nest.prologue)
    llvm::append_range(extras, llvm::map_range(nest.prologue->loads, build));
  if (nest.tail) {
    llvm::append_range(extras, llvm::map_range(nest.tail->loads, build));
    llvm::append_range(extras, llvm::map_range(nest.tail->stores, build));
  }
  if (nest.isMap())
    return MapOp::create(b, inputs, output, extras, axesOf(b, nest));
  if (const std::optional<Transform> &transform = planned.transform)
    return TransformOp::create(b, inputs, output, extras, axesOf(b, nest),
                               kBasisNames.at(static_cast<size_t>(transform->basis)),
                               kFactorNames.at(static_cast<size_t>(transform->factor)));
  if (inputs.size() == 1)
    return ReduceOp::create(b, inputs, output, extras, axesOf(b, nest));
  if (const std::optional<RegisterTile> &registerTile = planned.registers)
    return StencilOp::create(
        b, inputs, output, extras, axesOf(b, nest),
        RegistersAttr::get(
            b.getContext(), b.getDenseI64ArrayAttr(registerTile->sizes),
            registerTile->laneAxis ? static_cast<int64_t>(registerTile->laneAxis->index) : -1));
  Tile tile = planned.tile.value_or(Tile());
  return ContractOp::create(
      b, inputs, output, extras, axesOf(b, nest),
      TileAttr::get(b.getContext(), kEngineNames.at(static_cast<size_t>(tile.engine)), tile.rows,
                    tile.columns, tile.depth, tile.slides, tile.resident, tile.gathers[0],
                    tile.gathers[1], tile.triples,
                    tile.multicast ? static_cast<int64_t>(*tile.multicast) : -1,
                    tile.clusterParts));
}

NestOp buildNest(ImplicitLocOpBuilder &b, const PlannedLaunch &planned, ArrayRef<Place> places) {
  const Nest &nest = planned.nest;
  NestOp op = buildNestOp(b, planned, places);
  std::vector<Axis> axes = nest.axes;
  keepFormulas(op, sizesIn(axes));
  if (nest.prologue) {
    size_t input = nest.prologue->input;
    op->setAttr(KernelDialect::kPrologueInput, b.getI64IntegerAttr(static_cast<int64_t>(input)));
    op.getInputs()[input].getDefiningOp()->setAttr(KernelDialect::kVirtual, b.getUnitAttr());
  }
  if (nest.tail)
    op->setAttr(KernelDialect::kStores,
                b.getStrArrayAttr(llvm::map_to_vector(nest.tail->kinds, [](StoreKind kind) {
                  return StringRef(kStoreNames.at(static_cast<size_t>(kind)));
                })));
  SmallVector<Attribute> stretches;
  for (const Stretch &it : nest.stretches)
    stretches.push_back(StretchAttr::get(
        b.getContext(), static_cast<int64_t>(it.axis.index), mapOf(b, nest, it.index), it.extent,
        it.repeat, kEdgeNames.at(static_cast<size_t>(it.edge)), b.getF64FloatAttr(it.fill)));
  if (!stretches.empty())
    op->setAttr(KernelDialect::kStretches, b.getArrayAttr(stretches));
  return op;
}

CallAsmOp buildCall(ImplicitLocOpBuilder &b, const AssemblyCall &call, ArrayRef<Place> places) {
  SmallVector<Value> buffers;
  Extents offsets, slots;
  for (auto [slot, buffer] : call.pointers) {
    buffers.push_back(places[buffer].buffer);
    offsets.push_back(places[buffer].offset);
    slots.push_back(slot);
  }
  return CallAsmOp::create(b, call.symbol, call.file, call.metadataVersion, buffers, offsets, slots,
                           call.words, call.grid, call.workgroup, /*code=*/nullptr);
}

LaunchOp buildLaunch(ImplicitLocOpBuilder &b, const Launch &launch, ValueRange buffers) {
  auto list = [&](const Extents &values) { return b.getDenseI64ArrayAttr(values); };
  SmallVector<Attribute> maps;
  for (const TensorMap &map : launch.maps)
    maps.push_back(TensorMapAttr::get(
        b.getContext(), map.buffer, map.offset.typical(), typeOf(map.type, b.getContext()),
        list(typicalOf(map.extents)), list(typicalOf(map.strides)), list(map.box), list(map.steps),
        list(map.lowerCorner), list(typicalOf(map.upperCorner))));
  auto op = LaunchOp::create(b, launch.kernel, buffers, launch.blocks.typical(), launch.threads,
                             launch.localBytes, maps.empty() ? nullptr : b.getArrayAttr(maps),
                             launch.multiplies, launch.movesRegisters);
  Launch general = launch;
  keepFormulas(op, sizesIn(general));
  keepArguments(op, launch.arguments);
  keepLimits(op, launch.limits);
  return op;
}

} // namespace conv::kernel
