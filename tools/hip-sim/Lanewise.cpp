// Vector instructions with a mask, a second result, a single lane or sources of mixed widths.
#include "Operands.h"

#include <cmath>

namespace conv::sim {

template <class T> static void select(Wave &wave, const Instruction &it) {
  Lanes<T> values = read<T>(wave, it, 0), chosen = read<T>(wave, it, 1);
  uint64_t mask = wave.scalar(it.operands[3]);
  for (int lane = 0; lane < kLanes; ++lane)
    values[lane] = (mask >> lane & 1) != 0 ? chosen[lane] : values[lane];
  write(wave, it, values);
}

/// Adds the sources, and any carry, with these signs.
template <int First, int Second> static void addWithCarry(Wave &wave, const Instruction &it) {
  Lanes<uint32_t> x = read<uint32_t>(wave, it, 0, Part::Whole, 2),
                  y = read<uint32_t>(wave, it, 1, Part::Whole, 2);
  uint64_t carriesIn = it.operands.size() > 4 ? wave.scalar(it.operands[4]) : 0;
  Lanes<bool> carries;
  for (int lane = 0; lane < kLanes; ++lane) {
    auto carry = static_cast<int64_t>(carriesIn >> lane & 1);
    int64_t exact = First * int64_t{x[lane]} + Second * int64_t{y[lane]} + First * Second * carry;
    x[lane] = it.clamps ? std::clamp<int64_t>(exact, 0, UINT32_MAX) : exact;
    carries[lane] = exact >> 32 != 0;
  }
  write(wave, it, x);
  wave.setScalar(it.operands[1], maskOf(carries) & wave.exec());
}

template <class T> static void multiplyAddWide(Wave &wave, const Instruction &it) {
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  Lanes<T> x = read<T>(wave, it, 0, Part::Whole, 2), y = read<T>(wave, it, 1, Part::Whole, 2);
  Lanes<Wide> sums = read<Wide>(wave, it, 2, Part::Whole, 2);
  Lanes<bool> carries;
  for (int lane = 0; lane < kLanes; ++lane)
    carries[lane] = __builtin_add_overflow(Wide{x[lane]} * y[lane], sums[lane], &sums[lane]);
  write(wave, it, sums);
  wave.setScalar(it.operands[1], maskOf(carries) & wave.exec());
}

static void scaleForDivision(Wave &wave, const Instruction &it) {
  write(wave, it, read<float>(wave, it, 0, Part::Whole, 2));
  wave.setScalar(it.operands[1], 0);
}

/// op_sel_hi marks the sources that are f16.
static void multiplyAddMixed(Wave &wave, const Instruction &it) {
  auto source = [&](size_t number) {
    if ((it.opSelHigh >> number & 1) == 0)
      return read<float>(wave, it, number);
    Lanes<float> wide;
    std::ranges::copy(read<Half>(wave, it, number), wide.begin());
    return wide;
  };
  Lanes<float> x = source(0), y = source(1), sums = source(2);
  for (int lane = 0; lane < kLanes; ++lane)
    sums[lane] = std::fma(x[lane], y[lane], sums[lane]);
  if (it.name.ends_with("_f32"))
    return write(wave, it, sums);
  int shift = it.name.ends_with("hi_f16") ? 16 : 0;
  Lanes<uint32_t> words = wave.words(it.operands[0]);
  for (int lane = 0; lane < kLanes; ++lane)
    words[lane] = (words[lane] & 0xffff0000 >> shift) | toBits(static_cast<Half>(sums[lane]))
                                                            << shift;
  wave.setWords(it.operands[0], 0, words, wave.exec());
}

static void movePair(Wave &wave, const Instruction &it) {
  std::array halves{read<uint32_t>(wave, it, 0), read<uint32_t>(wave, it, 1)};
  for (int part : {0, 1})
    wave.setWords(it.operands[0], part, halves.at(part), wave.exec());
}

static void readLane(Wave &wave, const Instruction &it) {
  uint64_t lane =
      it.operands.size() > 2 ? wave.scalar(it.operands[2]) : std::countr_zero(wave.exec());
  wave.setScalar(it.operands[0], wave.words(it.operands[1])[lane % kLanes]);
}

static void writeLane(Wave &wave, const Instruction &it) {
  wave.setWords(it.operands[0], 0, wave.words(it.operands[1]),
                uint64_t{1} << wave.scalar(it.operands[2]) % kLanes);
}

Semantics findLanewise(const Instruction &it) {
  static const std::map<std::string, Semantics> table{{"v_cndmask_b32", select<uint32_t>},
                                                      {"v_cndmask_b16", select<uint16_t>},
                                                      {"v_add_co_u32", addWithCarry<1, 1>},
                                                      {"v_addc_co_u32", addWithCarry<1, 1>},
                                                      {"v_sub_co_u32", addWithCarry<1, -1>},
                                                      {"v_subb_co_u32", addWithCarry<1, -1>},
                                                      {"v_subrev_co_u32", addWithCarry<-1, 1>},
                                                      {"v_subbrev_co_u32", addWithCarry<-1, 1>},
                                                      {"v_mad_u64_u32", multiplyAddWide<uint32_t>},
                                                      {"v_mad_i64_i32", multiplyAddWide<int32_t>},
                                                      {"v_div_scale_f32", scaleForDivision},
                                                      {"v_pk_mov_b32", movePair},
                                                      {"v_readlane_b32", readLane},
                                                      {"v_readfirstlane_b32", readLane},
                                                      {"v_writelane_b32", writeLane}};
  if (it.name.starts_with("v_fma_mix") || it.name.starts_with("v_mad_mix"))
    return multiplyAddMixed;
  return table.contains(it.name) ? table.at(it.name) : nullptr;
}

} // namespace conv::sim
