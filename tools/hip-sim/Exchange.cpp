// Instructions that move words between lanes, or between registers. DPP is a modifier instead.
#include "Operands.h"

namespace conv::sim {

/// Each lane takes the word of the lane that `sourceOf` names, or zero if that one is off.
template <class Source>
static void gather(Wave &wave, const Operand &target, const Operand &source, Source sourceOf) {
  Lanes<uint32_t> words = wave.words(source), taken{};
  forEachLane(wave.exec(), [&](int lane) {
    if (int from = sourceOf(lane); (wave.exec() >> from & 1) != 0)
      taken[lane] = words[from];
  });
  wave.setWords(target, 0, taken, wave.exec());
}

static void permuteBackward(Wave &wave, const Instruction &it) {
  Lanes<uint32_t> addresses = wave.words(it.operands[1]);
  uint32_t width = isRdna(wave.group.isa) ? 32 : kLanes;
  gather(wave, it.operands[0], it.operands[2],
         [&](int lane) { return static_cast<int>((addresses[lane] + it.offset) / 4 % width); });
  (*wave.group.counts)[Counts::LdsClocks] += width / 32;
  wave.issue(Queue::Lds, it.operands[0]);
}

/// Two scalars give four bits for each place in a row of 16 lanes: in its own row, or the other.
template <int RowFlip> static void permuteRows(Wave &wave, const Instruction &it) {
  uint64_t places = static_cast<uint32_t>(wave.scalar(it.operands[2])) | wave.scalar(it.operands[3])
                                                                             << 32;
  gather(wave, it.operands[0], it.operands[1], [&](int lane) {
    return ((lane & ~15) ^ RowFlip) + static_cast<int>(places >> 4 * (lane & 15) & 15);
  });
}

/// The first register's odd rows of `Width` lanes change places with the second one's even rows.
template <int Width> static void swapRows(Wave &wave, const Instruction &it) {
  Lanes<uint32_t> first = wave.words(it.operands[0]), second = wave.words(it.operands[1]);
  for (int lane = 0; lane < kLanes; ++lane)
    if ((lane & Width) == 0)
      std::swap(first[lane + Width], second[lane]);
  wave.setWords(it.operands[0], 0, first, wave.exec());
  wave.setWords(it.operands[1], 0, second, wave.exec());
}

Semantics findExchange(const Instruction &it) {
  static const std::map<std::string, Semantics> table{
      {"ds_bpermute_b32", permuteBackward},    {"v_permlane16_b32", permuteRows<0>},
      {"v_permlanex16_b32", permuteRows<16>},  {"v_swap_b32", swapRows<0>},
      {"v_permlane16_swap_b32", swapRows<16>}, {"v_permlane32_swap_b32", swapRows<32>}};
  return table.contains(it.name) ? table.at(it.name) : nullptr;
}

} // namespace conv::sim
