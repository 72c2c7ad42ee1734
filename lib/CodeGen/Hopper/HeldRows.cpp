// wgmma can take its rows from registers, where threads may transpose or split TF32 first. Of a
// warp's 16 rows by 8 positions of the reduction, lane l holds rows l / 4 and l / 4 + 8, at
// position l % 4 and then at l % 4 + 4.
#include "Pipeline.h"
#include "conv/CodeGen/Ptx.h"

namespace conv::hopper {

/// From lines along the rows, each thread picks its elements.
static Values pickRows(const Pipeline &pipeline, Index start, Index row, int64_t deep) {
  Kernel &k = pipeline.k;
  const HopperOperand &operand = pipeline.schedule.operands[0];
  Slide slide = pipeline.schedule.slideOf(0);
  // Without a slide, whole panels lead to the 64 rows, and all instructions share their addresses.
  if (slide.taps == 1) {
    start = start + row * (operand.panelBytes() / operand.lineLength);
    row = 0;
  }
  Index lane = k.thread % 32;
  auto wordAt = [&](Index along, Index position) {
    Index run = along / operand.lineLength, line = position + run % slide.taps * slide.shift;
    Index offset = run / slide.taps * operand.panelBytes() +
                   swizzled(operand, line, along % operand.lineLength);
    return k.load(k.advance(k.local, start + offset + deep * operand.lineBytes()),
                  k.b.getI32Type());
  };

  // The swizzle would put both halves of the warp on the same banks, so one loads in reverse order.
  Index turn = lane / 16;
  Values words(4);
  for (int64_t half : {0, 1}) {
    Index along = row + k.thread / 32 % 4 * 16 + lane / 4 + half * 8;
    Value first = wordAt(along, lane % 4 + turn * 4);
    Value second = wordAt(along, lane % 4 + (turn ^ 1) * 4);
    words[half] = k.select(turn == 0, first, second);
    words[half + 2] = k.select(turn == 0, second, first);
  }
  return words;
}

Values loadHeldRows(const Pipeline &pipeline, Index start, Index row, int64_t number) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  const HopperOperand &operand = schedule.operands[0];
  int64_t position = number * schedule.wgmmaDepth;
  int64_t tap = position / schedule.reduction.size, deep = position % schedule.reduction.size;
  start = start + tap % operand.copies * operand.panels * operand.panelBytes();
  if (operand.liesAlongSide)
    return ptx::holdRows(k, pickRows(pipeline, start, row, deep));
  Index lane = k.thread % 32;
  Index line = k.thread / 32 % 4 * 16 + lane % 16 + schedule.slideOf(0).firstLineOf(tap);
  Index offset = row * operand.lineBytes() + deep / operand.lineLength * operand.panelBytes() +
                 swizzled(operand, line, lane / 16 * 4 + deep % operand.lineLength);
  return ptx::holdRows(
      k, ptx::loadMatrices(k, k.advance(k.local, start + offset), /*transposes=*/false));
}

} // namespace conv::hopper
