// Reading and writing the operands of vector instructions, with all their modifiers.
#pragma once

#include "Wave.h"

namespace conv::sim {

using Half = _Float16;
template <class T> constexpr bool kIsFloat = std::is_same_v<T, float> || std::is_same_v<T, Half>;

/// Which half of a packed instruction is computed.
enum class Part : uint8_t { Whole, Low, High };

/// Source `number`, whose operand is `operand`, in the low `bits` of each word.
Lanes<uint32_t> readBits(const Wave &wave, const Instruction &it, const Operand &operand,
                         size_t number, int bits, Part part);
/// A 16-bit result zeroes the high half of its register, unless it `keepsOtherHalf`, as it
/// always does on RDNA.
void writeBits(Wave &wave, const Instruction &it, Lanes<uint32_t> values, int bits,
               bool keepsOtherHalf);
/// The lanes of EXEC that DPP leaves enabled.
uint64_t enabledLanes(const Wave &wave, const Instruction &it);

template <class T> T fromBits(uint32_t bits) {
  if constexpr (sizeof(T) == 2)
    return std::bit_cast<T>(static_cast<uint16_t>(bits));
  else
    return std::bit_cast<T>(bits);
}

template <class T> uint32_t toBits(T value) {
  return std::bit_cast<std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>>(value);
}

/// Makes each subnormal a zero of its sign.
template <class T> void flushSubnormals(Lanes<uint32_t> &words) {
  constexpr uint32_t kSign = 1U << (8 * sizeof(T) - 1),
                     kFraction = sizeof(T) == 2 ? 0x3ff : 0x7fffff;
  for (uint32_t &word : words)
    word = (word & (kSign - 1)) <= kFraction ? word & kSign : word;
}

template <class T> bool flushes(const Wave &wave) {
  return kIsFloat<T> && (sizeof(T) == 2 ? wave.group.flushesHalves : wave.group.flushesFloats);
}

/// `words`, as the kernel's mode for subnormals of `T` leaves them.
template <class T> Lanes<uint32_t> inMode(const Wave &wave, Lanes<uint32_t> words) {
  if (flushes<T>(wave))
    flushSubnormals<T>(words);
  return words;
}

/// The sources follow `results` operands.
template <class T>
Lanes<T> read(const Wave &wave, const Instruction &it, size_t number, Part part = Part::Whole,
              size_t results = 1) {
  const Operand &operand = it.operands.at(results + number);
  Lanes<T> values;
  if constexpr (sizeof(T) == 8) {
    Lanes<uint32_t> low = wave.words(operand, 0, 64), high = wave.words(operand, 1, 64);
    for (int lane = 0; lane < kLanes; ++lane)
      values[lane] = low[lane] | uint64_t{high[lane]} << 32;
  } else {
    std::ranges::transform(
        inMode<T>(wave, readBits(wave, it, operand, number, 8 * sizeof(T), part)), values.begin(),
        fromBits<T>);
  }
  return values;
}

/// The bits of the results, after a float's output modifiers.
template <class T>
Lanes<uint32_t> finished(const Wave &wave, const Instruction &it, Lanes<T> values) {
  if constexpr (kIsFloat<T>)
    if (it.outputScale != 1 || it.clamps)
      for (T &value : values) {
        float scaled = static_cast<float>(value) * it.outputScale;
        value = static_cast<T>(it.clamps ? std::min(std::max(0.0F, scaled), 1.0F) : scaled);
      }
  Lanes<uint32_t> bits;
  std::ranges::transform(values, bits.begin(), toBits<T>);
  return inMode<T>(wave, bits);
}

inline uint64_t maskOf(const Lanes<bool> &holds) {
  uint64_t mask = 0;
  for (int lane = 0; lane < kLanes; ++lane)
    mask |= static_cast<uint64_t>(holds[lane]) << lane;
  return mask;
}

template <class T>
void write(Wave &wave, const Instruction &it, const Lanes<T> &values, bool keepsOtherHalf = false) {
  if constexpr (std::is_same_v<T, bool>) {
    wave.setScalar(it.operands[0], maskOf(values) & wave.exec());
  } else if constexpr (sizeof(T) == 8) {
    for (int part : {0, 1}) {
      Lanes<uint32_t> words;
      std::ranges::transform(values, words.begin(), [&](T value) { return value >> 32 * part; });
      wave.setWords(it.operands[0], part, words, wave.exec());
    }
  } else {
    writeBits(wave, it, finished(wave, it, values), 8 * sizeof(T), keepsOtherHalf);
  }
}

} // namespace conv::sim
