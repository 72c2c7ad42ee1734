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
  return simplified(copy);
}

Nest splitReduction(Plan &plan, Nest &producer, int64_t parts, const std::optional<Nest> &gather) {
  Nest consumer = gather ? *gather : detachOutput(plan, producer);
  int64_t start = producer.output.address.offset;
  int64_t &end = plan.bytesIn(producer.output.address.buffer);
  int64_t partBytes = roundUp(end - start, kFullAlignment);
  end = saturatingAdd(start, saturatingMultiply(parts, partBytes));

  int64_t stride = partBytes / bytesOf(producer.output.type);
  producer.output.dims.push_back({producer.addAxis("part", Role::Split, parts), parts, stride});
  consumer.inputs[0].dims.push_back(
      {consumer.addAxis("part", Role::Reduction, parts), parts, stride});
  return consumer;
}

} // namespace conv
