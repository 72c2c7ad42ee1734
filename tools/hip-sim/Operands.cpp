#include "Operands.h"

namespace conv::sim {

static Lanes<uint32_t> permuted(const Wave &wave, const Instruction &it,
                                const Lanes<uint32_t> &values) {
  Lanes<uint32_t> moved{};
  for (int lane = 0; lane < kLanes; ++lane)
    if (int source = it.sourceLanes[lane]; source >= 0 && (wave.exec() >> source & 1) != 0)
      moved[lane] = values[source];
  return moved;
}

uint64_t enabledLanes(const Wave &wave, const Instruction &it) {
  if (it.isPlain)
    return wave.exec();
  uint64_t lanes = wave.exec() & it.writtenLanes;
  for (size_t lane = 0; lane < it.sourceLanes.size() && !it.readsZeroOutOfBounds; ++lane)
    if (int source = it.sourceLanes[lane]; source < 0 || (wave.exec() >> source & 1) == 0)
      lanes &= ~(uint64_t{1} << lane);
  return lanes;
}

static uint32_t extracted(uint32_t word, Field field, bool extendsSign) {
  uint32_t raised = word << (32 - field.shift - field.bits);
  return extendsSign ? static_cast<int32_t>(raised) >> (32 - field.bits)
                     : raised >> (32 - field.bits);
}

Lanes<uint32_t> readBits(const Wave &wave, const Instruction &it, const Operand &operand,
                         size_t number, int bits, Part part) {
  if (it.isPlain && part != Part::High)
    return wave.words(operand, 0, bits);
  bool takesHigh =
      ((part == Part::High ? it.opSelHigh : it.opSel) >> number & 1) != 0 || operand.isHighHalf;
  // Packed f32 takes its halves from a pair of registers.
  Lanes<uint32_t> values = wave.words(operand, takesHigh && bits == 32 ? 1 : 0, bits);
  if (number == 0 && !it.sourceLanes.empty())
    values = permuted(wave, it, values);
  Field field = number < 2 ? it.sourceFields.at(number) : Field();
  if (takesHigh && bits == 16)
    field = {16, 16};
  if (field.bits < 32)
    for (uint32_t &value : values)
      value = extracted(value, field, operand.extendsSign);

  bool negates =
      operand.negates || ((part == Part::High ? it.negHigh : it.negLow) >> number & 1) != 0;
  uint32_t sign = 1U << (bits - 1);
  if (negates || operand.takesMagnitude)
    for (uint32_t &value : values)
      value = (operand.takesMagnitude ? value & ~sign : value) ^ (negates ? sign : 0);
  return values;
}

void writeBits(Wave &wave, const Instruction &it, Lanes<uint32_t> values, int bits,
               bool keepsOtherHalf) {
  Field field = it.resultField;
  // SDWA says itself what becomes of the rest.
  keepsOtherHalf = bits == 16 && field.bits == 32 && (keepsOtherHalf || isRdna(wave.group.isa));
  if (keepsOtherHalf) {
    bool isHigh = it.operands[0].isHighHalf || (it.opSel >> (it.operands.size() - 1) & 1) != 0;
    field = {isHigh ? 16 : 0, 16};
  }
  if (field.bits < 32) {
    bool keepsRest = it.preservesRest || keepsOtherHalf;
    Lanes<uint32_t> old = keepsRest ? wave.words(it.operands[0]) : Lanes<uint32_t>{};
    uint32_t mask = ((1U << field.bits) - 1) << field.shift;
    for (int lane = 0; lane < kLanes; ++lane)
      values[lane] = extracted(values[lane], {0, field.bits}, it.extendsResult) << field.shift |
                     (old[lane] & ~mask);
  }
  wave.setWords(it.operands[0], 0, values, enabledLanes(wave, it));
}

} // namespace conv::sim
