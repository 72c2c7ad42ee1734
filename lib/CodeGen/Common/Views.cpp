#include "conv/CodeGen/Feeding.h"
#include "conv/CodeGen/Kernel.h"
#include "conv/CodeGen/Ptx.h"

namespace conv {

Value Kernel::pointerTo(const View &view, const Point &point) {
  Value start = advance(buffers[view.address.buffer], view.address.offset);
  Index offset = point.offsetIn(view);
  int64_t bytes = bytesOf(view.type);
  Size apart = (offset - view.startOffset()).formulaPart();
  if (target.vendor != Vendor::Nvidia || apart == 0 || apart.knownDivisor() * bytes > INT32_MAX)
    return advance(start, offset, bytes);
  // The points of a tile lie multiples of a stride from one address. Where the stride is an
  // argument, LLVM would give each an index of its own, and keep them all in registers.
  int64_t times = apart.knownDivisor() * (apart.terms().front().coefficient < 0 ? -1 : 1);
  Size stride = (times < 0 ? -apart : apart) / std::abs(times);
  if (Index(stride).bits() > 32)
    return advance(start, offset, bytes);
  Value shared = advance(start, offset - apart - offset.constantPart(), bytes);
  return advance(ptx::advanceAtOnce(*this, shared, stride, times * bytes), offset.constantPart(),
                 bytes);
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
  if (nest.prologue && &view == &nest.inputs[nest.prologue->input])
    return prologueRun(*nest.prologue, point, width);
  Value pointer = pointerTo(view, point);
  if (wanted.isAlways() || target.isAmd())
    return load(select(wanted, pointer, zeros), type);
  return ptx::loadIf(*this, wanted, pointer, type);
}

void Kernel::storeRun(const View &view, const Point &point, Value stored) {
  Condition wanted = isInBounds(view, point);
  if (wanted.isNever())
    return;
  Value pointer = pointerTo(view, point);
  if ((wanted.isAlways() && !streamsStores) || target.isAmd())
    when(wanted, [&] { store(pointer, stored); });
  else
    ptx::storeIf(*this, wanted, pointer, stored, streamsStores);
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
      Index offset = Index::select(isInBounds(view, at), at.offsetIn(view), 0);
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
  Value mask = lanesWithin(count - 1, -1, mostOf(count.range().high, 1), lanes.width);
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
  if (nest.prologue && &view == &nest.inputs[nest.prologue->input])
    return prologueLanes(*nest.prologue, point, lanes);
  Value pointer = pointerTo(view, point);
  if (!lanes.axis || (!view.uses(*lanes.axis) && nest[*lanes.axis].isParallel()))
    return splat(load(select(wanted, pointer, zeros), type.getElementType()), lanes.width);

  Size stride = view.strideOf(*lanes.axis);
  Value mask = laneMask(view, point, lanes);
  if (stride == 1)
    pointer = select(wanted, pointer, zeros);
  else if (!wanted.isAlways())
    mask = bothMasks(mask, splat(wanted.get(), lanes.width));
  return Code::loadLanes(pointer, type, stride, mask);
}

void Kernel::storeLanes(const View &view, const Point &point, const Lanes &lanes, Value stored) {
  when(isInBounds(view, point, lanes.axis), [&] {
    Value mask = laneMask(view, point, lanes);
    Code::storeLanes(pointerTo(view, point), stored,
                     lanes.axis ? view.strideOf(*lanes.axis) : Size(1), mask);
  });
}

Value Kernel::finishLanes(const Point &point, const Lanes &lanes, Value sums) {
  return finish(sums, [&](const View &view) { return loadLanes(view, point, lanes); });
}

Value Kernel::finish(Value sums, llvm::function_ref<Value(const View &)> load) {
  if (epilogue.empty())
    return narrow(sums, nest.output.type);
  Values arguments{sums};
  for (const View &view : nest.epilogueOperands)
    arguments.push_back(widen(load(view), view.type));
  return narrow(evaluate(epilogue, arguments).front(), nest.output.type);
}

} // namespace conv
