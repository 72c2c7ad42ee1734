#include "conv/Plan/Split.h"

#include "conv/Plan/Walk.h"

namespace conv {

/// Sends the sums of `producer` to a buffer of their own, and returns the copy that finishes them.
static Nest detachOutput(Plan &plan, Nest &producer) {
  std::vector<AxisId> parallel = producer.allAxes();
  std::erase_if(parallel, [&](AxisId axis) { return !producer[axis].isParallel(); });
  Walk order = Walk::through(producer, parallel, producer.output);
  View sums = packedView(producer, order.axes, producer.sumType());
  sums.address = plan.allocate(sums.bytes(), plan.sumsBuffer);

  Nest copy = producer;
  copy.inputs = {sums};
  for (Axis &axis : copy.axes) {
    if (axis.role == Role::Reduction)
      axis = {.name = axis.name};
    else if (axis.role == Role::Row || axis.role == Role::Column)
      axis.role = Role::Batch;
  }
  producer.output = sums;
  producer.finishes = false;
  producer.epilogueOperands.clear();
  producer.slowOperations = 0;
  return simplified(copy);
}

Nest splitReduction(Plan &plan, Nest &producer, const Size &parts,
                    const std::optional<Nest> &gather) {
  Nest consumer = gather ? *gather : detachOutput(plan, producer);
  Size start = producer.output.address.offset;
  Size &end = plan.bytesIn(producer.output.address.buffer);
  Size partBytes = roundUp(end - start, kFullAlignment);
  end = start + parts * partBytes;

  Size stride = partBytes / bytesOf(producer.output.type);
  producer.output.dims.push_back({producer.addAxis("part", Role::Split, parts), parts, stride});
  consumer.inputs[0].dims.push_back(
      {consumer.addAxis("part", Role::Reduction, parts), parts, stride});
  return consumer;
}

} // namespace conv
