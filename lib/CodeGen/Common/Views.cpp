#include "conv/CodeGen/Kernel.h"
#include "conv/CodeGen/Ptx.h"

namespace conv {

Value Kernel::pointerTo(const View &view, const Point &point) {
  Value start = advance(buffers[view.address.buffer], view.address.offset);
  return advance(start, point.evaluate(view.offset()), bytesOf(view.type));
}

Condition Kernel::isInBounds(const View &view, const Point &point, std::optional<AxisId> except) {
  Condition holds = point.isValid;
  for (const Dimension &dim : view.dims)
    if (!except || !dim.index.uses(*except))
      holds = holds & point.evaluate(dim.index).isWithin(dim.extent);
  return holds;
}

Value Kernel::loadRun(const View &view, const Point &point, int64_t width) {
  Condition wanted = isInBounds(view, point);
  mlir::VectorType type = vectorOf(view.type, width);
  if (wanted.isNever())
    return zero(type);
  Value pointer = pointerTo(view, point);
  if (wanted.isAlways() || target.isAmd())
    return load(select(wanted, pointer, zeros), type);
  return ptx::loadIf(*this, wanted, pointer, type);
}

void Kernel::storeRun(const Point &point, Value stored) {
  Condition wanted = isInBounds(nest.output, point);
  if (wanted.isNever())
    return;
  Value pointer = pointerTo(nest.output, point);
  if (wanted.isAlways() || target.isAmd())
    when(wanted, [&] { store(pointer, stored); });
  else
    ptx::storeIf(*this, wanted, pointer, stored);
}

Value Kernel::finishRun(const Point &point, const Walk &walk, Index position, Value sums) {
  int64_t lanes = lanesOf(sums);
  return finish(sums, [&](const View &view) {
    int64_t width = runWidth(nest, view, walk, lanes);
    Values elements;
    for (int64_t first = 0; first < lanes; first += width) {
      // An operand's value matters only where the output is stored. So out of bounds its first
      // element will do, and a plain load lets rows share one load of a bias.
      Point at = placed(point, walk, position + first);
      at.isValid = true;
      Index offset = Index::select(isInBounds(view, at), at.evaluate(view.offset()), 0);
      Value start = advance(buffers[view.address.buffer], view.address.offset);
      Value run = load(advance(start, offset, bytesOf(view.type)), vectorOf(view.type, width));
      for (int64_t lane = 0; lane < width; ++lane)
        elements.push_back(element(run, lane));
    }
    return pack(elements);
  });
}

void Kernel::storeSums(const Point &point, const Walk &walk, Index position, Value sums) {
  storeFinished(point, walk, position, finishRun(point, walk, position, sums));
}

void Kernel::storeFinished(const Point &point, const Walk &walk, Index position, Value stored) {
  int64_t lanes = lanesOf(stored), width = runWidth(nest, nest.output, walk, lanes);
  for (int64_t first = 0; first < lanes; first += width) {
    Point at = placed(point, walk, position + first);
    storeRun(at, slice(stored, first, width));
  }
}

Value Kernel::laneMask(const View &view, const Point &point, const Lanes &lanes) {
  if (!lanes.axis)
    return nullptr;
  Index count = Index::max(lanes.count, 0);
  Value mask = lanesWithin(count - 1, -1, std::max<int64_t>(count.range().high, 1), lanes.width);
  for (const Dimension &dim : view.dims)
    if (int64_t step = dim.index.coefficient(*lanes.axis))
      mask = bothMasks(mask, lanesWithin(point.evaluate(dim.index), step, dim.extent, lanes.width));
  return mask;
}

Value Kernel::loadLanes(const View &view, const Point &point, const Lanes &lanes) {
  mlir::VectorType type = vectorOf(view.type, lanes.width);
  Condition wanted = isInBounds(view, point, lanes.axis);
  if (wanted.isNever())
    return zero(type);
  Value pointer = pointerTo(view, point);
  if (!lanes.axis || (!view.uses(*lanes.axis) && nest[*lanes.axis].isParallel()))
    return splat(load(select(wanted, pointer, zeros), type.getElementType()), lanes.width);

  int64_t stride = view.strideOf(*lanes.axis);
  Value mask = laneMask(view, point, lanes);
  if (stride == 1)
    pointer = select(wanted, pointer, zeros);
  else if (!wanted.isAlways())
    mask = bothMasks(mask, splat(wanted.get(), lanes.width));
  return Code::loadLanes(pointer, type, stride, mask);
}

void Kernel::storeLanes(const Point &point, const Lanes &lanes, Value stored) {
  const View &view = nest.output;
  when(isInBounds(view, point, lanes.axis), [&] {
    Value mask = laneMask(view, point, lanes);
    Code::storeLanes(pointerTo(view, point), stored, lanes.axis ? view.strideOf(*lanes.axis) : 1,
                     mask);
  });
}

Value Kernel::finishLanes(const Point &point, const Lanes &lanes, Value sums) {
  return finish(sums, [&](const View &view) { return loadLanes(view, point, lanes); });
}

Value Kernel::finish(Value sums, llvm::function_ref<Value(const View &)> load) {
  if (epilogue.empty())
    return narrow(sums, nest.output.type);
  int64_t lanes = lanesOf(sums);
  llvm::DenseMap<Value, Value> vectors{{epilogue.getArgument(0), sums}};
  for (auto [argument, view] :
       llvm::zip(epilogue.getArguments().drop_front(), nest.epilogueOperands))
    vectors[argument] = widen(load(view), view.type);

  // Every op of an epilogue is elementwise, so it takes vectors as it takes scalars.
  for (mlir::Operation &scalar : epilogue.front().without_terminator()) {
    mlir::Operation *op = b.clone(scalar);
    Value result = op->getResult(0);
    for (mlir::OpOperand &operand : op->getOpOperands())
      operand.set(vectors.at(operand.get()));
    if (op->getNumOperands() == 0)
      result = splat(result, lanes);
    else
      result.setType(mlir::VectorType::get(lanes, result.getType()));
    vectors[scalar.getResult(0)] = result;
  }
  return narrow(vectors.at(epilogue.front().getTerminator()->getOperand(0)), nest.output.type);
}

} // namespace conv
