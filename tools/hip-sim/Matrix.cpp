// MFMA with one 16x16 block. Of a depth of 4e, A[i][k] is element k % e of lane 16 (k / e) + i, and
// B[k][j] likewise with j. D[i][j] is register i % 4 of lane 16 (i / 4) + j.
//
// WMMA has 32 lanes. On RDNA 4, A and B lie as in MFMA, and D[i][j] is register i % 8 of lane
// 16 (i / 8) + j. On RDNA 3 each half of the wave holds all of A and B, and D[i][j] is register
// i / 2 of lane 16 (i % 2) + j.
#include "Operands.h"
#include "conv/Problem/Error.h"

namespace conv::sim {
namespace {

constexpr int kSide = 16, kDeepest = 64;

template <class Sum> using Matrix = std::array<std::array<Sum, kSide>, kDeepest>;

template <class Sum> struct Format {
  int bits;
  Sum (*decode)(uint32_t);

  /// Gives the depth.
  int unpack(const Wave &wave, const Operand &operand, Matrix<Sum> &matrix) const {
    int perWord = 32 / bits, perLane = operand.count * perWord;
    for (int part = 0; part < operand.count; ++part) {
      Lanes<uint32_t> words = wave.words(operand, part);
      for (int lane = 0; lane < kLanes; ++lane)
        for (int place = 0; place < perWord; ++place)
          matrix.at(lane / kSide * perLane + part * perWord + place)[lane % kSide] =
              decode(words[lane] >> place * bits);
    }
    return 4 * perLane;
  }

  void operator()(Wave &wave, const Instruction &it) const {
    Matrix<Sum> a, b;
    int depth = unpack(wave, it.operands[1], a);
    unpack(wave, it.operands[2], b);
    const Operand &addend = it.operands[3];
    std::array<Lanes<uint32_t>, 4> sums;
    for (int part = 0; part < 4; ++part)
      sums.at(part) = wave.words(addend, addend.kind == Operand::Vector ? part : 0);
    for (int i = 0; i < kSide; ++i) {
      uint32_t *row = &sums.at(i % 4)[i / 4 * kSide];
      for (int k = 0; k < depth; ++k)
        for (int j = 0; j < kSide; ++j)
          row[j] = toBits<Sum>(fromBits<Sum>(row[j]) + a[k][i] * b[k][j]);
    }
    // MFMA ignores EXEC.
    for (int part = 0; part < 4; ++part)
      wave.setWords(it.operands[0], part, sums.at(part), ~uint64_t{0});
  }
};

template <class Sum> struct Wmma {
  Format<Sum> format;

  void operator()(Wave &wave, const Instruction &it) const {
    if (std::is_integral_v<Sum> && (it.negLow != 3 || it.clamps))
      refuse("the simulator knows only signed bytes, and sums that wrap");
    Matrix<Sum> a, b;
    bool isRdna3 = format.unpack(wave, it.operands[1], a) == 4 * kSide;
    format.unpack(wave, it.operands[2], b);
    for (const Operand &operand : {it.operands[1], it.operands[2]})
      for (int part = 0; isRdna3 && part < operand.count; ++part)
        if (Lanes<uint32_t> words = wave.words(operand, part);
            !std::equal(words.begin(), words.begin() + kSide, words.begin() + kSide))
          refuse("the halves of the wave hold different operands");
    const Operand &addend = it.operands[3];
    std::array<Lanes<uint32_t>, 8> sums;
    for (int part = 0; part < 8; ++part)
      sums.at(part) = wave.words(addend, addend.kind == Operand::Vector ? part : 0);
    for (int i = 0; i < kSide; ++i) {
      uint32_t *row = isRdna3 ? &sums.at(i / 2)[i % 2 * kSide] : &sums.at(i % 8)[i / 8 * kSide];
      for (int k = 0; k < kSide; ++k)
        for (int j = 0; j < kSide; ++j)
          row[j] = toBits<Sum>(fromBits<Sum>(row[j]) + a[k][i] * b[k][j]);
    }
    for (int part = 0; part < 8; ++part)
      wave.setWords(it.operands[0], part, sums.at(part), UINT32_MAX);
  }
};

} // namespace

Semantics findMatrix(const Instruction &it) {
  constexpr Format<float> kF32{32, fromBits<float>};
  constexpr Format<float> kF16{16, [](uint32_t bits) -> float { return fromBits<Half>(bits); }};
  constexpr Format<float> kBf16{16, [](uint32_t bits) { return fromBits<float>(bits << 16); }};
  constexpr Format<uint32_t> kI8{8, [](uint32_t bits) { return ((bits & 0xff) ^ 0x80) - 0x80; }};
  // gfx942 spells the same instructions with an underscore.
  static const std::map<std::string, Semantics> table{
      {"v_mfma_f32_16x16x4f32", kF32},
      {"v_mfma_f32_16x16x4_f32", kF32},
      {"v_mfma_f32_16x16x16f16", kF16},
      {"v_mfma_f32_16x16x16_f16", kF16},
      {"v_mfma_f32_16x16x16bf16_1k", kBf16},
      {"v_mfma_f32_16x16x16_bf16", kBf16},
      {"v_mfma_f32_16x16x8bf16", kBf16},
      {"v_mfma_i32_16x16x16i8", kI8},
      {"v_mfma_i32_16x16x32_i8", kI8},
      {"v_wmma_f32_16x16x16_f16", Wmma<float>{kF16}},
      {"v_wmma_f32_16x16x16_bf16", Wmma<float>{kBf16}},
      {"v_wmma_i32_16x16x16_iu8", Wmma<uint32_t>{kI8}},
      {"v_mfma_i32_16x16x64_i8", kI8},
      {"v_mfma_f32_16x16x32_f16", kF16},
      {"v_mfma_f32_16x16x32_bf16", kBf16}};
  return table.contains(it.name) ? table.at(it.name) : nullptr;
}

} // namespace conv::sim
