#include "Winograd.h"

#include "conv/CodeGen/Ptx.h"

namespace conv::hopper {

static Index firstPixelOfWarp(Kernel &k, Index consumer) {
  return consumer * (2 * kWgmmaRows) + k.thread / 32 % 4 * 32;
}

// Lines that are four apart share their banks. So each quarter of the warp takes two lines and two
// halves in an order of its own, and then puts them back.
Windows loadWindows(const Pipeline &pipeline, Index start, Index consumer, int64_t deep) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  Index lane = k.thread % 32, quarter = lane / 8, taken = quarter ^ (lane % 8 / 2);
  Windows windows;
  for (size_t first = 0; first < windows.size(); first += 2) {
    Index line = firstPixelOfWarp(k, consumer) + lane % 8 * 4 + taken % 2 + Index(first);
    Index offset =
        swizzled(schedule.operands[0], line, taken / 2 * (schedule.wgmmaDepth / 2) + deep);
    Values words = ptx::loadMatrices(k, k.advance(k.local, start + offset), /*transposes=*/false);
    for (int64_t bit : {1, 2}) {
      Values before = words;
      for (int64_t word = 0; word < std::ssize(words); ++word)
        words[word] = k.select(quarter / bit % 2 == 0, before[word], before[word ^ bit]);
    }
    windows.at(first) = {words[0], words[2]};
    windows.at(first + 1) = {words[1], words[3]};
  }
  return windows;
}

Values pointOf(Kernel &k, const Windows &windows, int64_t point) {
  constexpr std::array<std::array<size_t, 2>, kWinogradPoints> kLines{
      {{2, 0}, {1, 2}, {2, 1}, {3, 1}}};
  auto [left, right] = kLines.at(point);
  Values words;
  for (size_t half : {0, 1})
    for (size_t pair : {0, 2})
      words.push_back(ptx::combineRows(k, k.nest.inputs[0].type, windows.at(pair + left).at(half),
                                       windows.at(pair + right).at(half),
                                       /*subtracts=*/point != 1));
  return words;
}

void storePairs(const Pipeline &pipeline, const Task &task, Index consumer,
                llvm::ArrayRef<Values> points) {
  Kernel &k = pipeline.k;
  Values firsts, seconds;
  for (auto [m0, m1, m2, m3] : llvm::zip(points[0], points[1], points[2], points[3])) {
    firsts.push_back(k.add(k.add(m0, m1), m2));
    seconds.push_back(k.add(k.add(m1, k.scale(m2, -1)), m3));
  }
  Index row = task.tile[0] * pipeline.schedule.rows.size + firstPixelOfWarp(k, consumer);
  storeRows(pipeline, task, row, firsts);
  storeRows(pipeline, task, row + 1, seconds);
}

} // namespace conv::hopper
