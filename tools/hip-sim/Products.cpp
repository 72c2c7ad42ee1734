// Sums of products: of packed elements within a lane, and of matrices across a wave.
//
// MFMA has one block of side s, which is 16 or 32, in g = 64 / s groups of lanes. Of a depth of g
// e, A[i][k] is element k % e of lane s (k / e) + i, and B[k][j] likewise with j. Rows of D go four
// at a time to the groups in turn, and D[i][j] is in lane j of its group.
//
// WMMA has 32 lanes. On RDNA 4, A and B lie as in MFMA, and D[i][j] is register i % 8 of lane
// 16 (i / 8) + j. On RDNA 3 each half of the wave holds all of A and B, and D[i][j] is register
// i / 2 of lane 16 (i % 2) + j.
#include "Operands.h"
#include "conv/Problem/Error.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>
#include <cstring>

namespace conv::sim {
namespace {

enum class Element : uint8_t { F32, F16, Bf16, Fp8, Bf8, I8, U8 };

int bitsOf(Element element) {
  return element == Element::F32 ? 32 : element <= Element::Bf16 ? 16 : 8;
}

template <const llvm::fltSemantics &(*Format)()> float decodeByte(uint32_t bits) {
  static const auto kValues = [] {
    std::array<float, 256> values;
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = llvm::APFloat(Format(), llvm::APInt(8, i)).convertToFloat();
    return values;
  }();
  return kValues[bits & 0xff];
}

/// Element `place` of each lane's word. Integers of 8 bits are exact as floats.
Lanes<float> decode(const Wave &wave, const Lanes<uint32_t> &words, Element element, int place) {
  using llvm::APFloat;
  auto each = [&, shift = place * bitsOf(element)](auto decodeOne) {
    Lanes<float> values;
    for (int lane = 0; lane < kLanes; ++lane)
      values[lane] = decodeOne(words[lane] >> shift);
    return values;
  };
  // CDNA 3's 8-bit floats have no negative zero and another bias.
  bool isFnuz = wave.group.isa == Isa::Cdna3;
  switch (element) {
  case Element::F32:
    return each([](uint32_t bits) { return fromBits<float>(bits); });
  case Element::F16:
    return each([](uint32_t bits) -> float { return fromBits<Half>(bits); });
  case Element::Bf16:
    return each([](uint32_t bits) { return fromBits<float>(bits << 16); });
  case Element::Fp8:
    return each(isFnuz ? decodeByte<APFloat::Float8E4M3FNUZ> : decodeByte<APFloat::Float8E4M3FN>);
  case Element::Bf8:
    return each(isFnuz ? decodeByte<APFloat::Float8E5M2FNUZ> : decodeByte<APFloat::Float8E5M2>);
  case Element::I8:
    return each([](uint32_t bits) -> float { return static_cast<int8_t>(bits); });
  case Element::U8:
    return each([](uint32_t bits) -> float { return static_cast<uint8_t>(bits); });
  }
  return {};
}

/// CDNA 2 takes 16-bit subnormals for zero here, whatever the kernel's mode.
Lanes<float> factors(const Wave &wave, const Lanes<uint32_t> &words, Element element, int place) {
  Lanes<float> values = decode(wave, words, element, place);
  if (wave.group.isa != Isa::Cdna2 || bitsOf(element) != 16)
    return values;
  for (float &value : values)
    if (value != 0 && std::abs(value) < (element == Element::F16 ? 0x1p-14F : 0x1p-126F)) {
      value = std::copysign(0.0F, value);
      ++(*wave.group.counts)[Counts::FlushedSubnormals];
    }
  return values;
}

struct Product {
  std::array<Element, 2> elements;

  bool isIntegral() const { return elements[0] >= Element::I8; }

  /// Products of bytes are summed as floats, which is exact at any depth that an instruction has.
  Lanes<float> start(const Lanes<uint32_t> &addends) const {
    return isIntegral() ? Lanes<float>{} : std::bit_cast<Lanes<float>>(addends);
  }
  Lanes<uint32_t> finish(Lanes<uint32_t> addends, const Lanes<float> &sums) const {
    for (int lane = 0; lane < kLanes; ++lane)
      addends[lane] =
          isIntegral() ? addends[lane] + static_cast<int>(sums[lane]) : toBits(sums[lane]);
    return addends;
  }
};

struct Dot : Product {
  void operator()(Wave &wave, const Instruction &it) const {
    Lanes<uint32_t> addends = readBits(wave, it, it.operands[3], 2, 32, Part::Whole);
    Lanes<float> sums = start(addends);
    for (int place = 0; place < 32 / bitsOf(elements[0]); ++place) {
      auto source = [&](size_t number) {
        const Operand &operand = it.operands[1 + number];
        if (bitsOf(elements[0]) == 8)
          return factors(wave, wave.words(operand), elements.at(number), place);
        Part part = place == 0 ? Part::Low : Part::High;
        return factors(wave, readBits(wave, it, operand, number, 16, part), elements.at(number), 0);
      };
      Lanes<float> x = source(0), y = source(1);
      for (int lane = 0; lane < kLanes; ++lane)
        sums[lane] += x[lane] * y[lane];
    }
    writeBits(wave, it, finish(addends, sums), 32, /*keepsOtherHalf=*/false);
  }
};

template <int Side> struct MatrixProduct : Product {
  static constexpr int kDeepest = 128;
  using Matrix = std::array<std::array<float, Side>, kDeepest>;

  /// Gives the depth.
  int unpack(const Wave &wave, const Instruction &it, size_t number, Matrix &matrix) const {
    const Operand &operand = it.operands[1 + number];
    Isa isa = wave.group.isa;
    bool isRepeated = isa == Isa::Rdna3 || isa == Isa::Rdna35;
    int groups = isRepeated ? 1 : isRdna(isa) ? 2 : kLanes / Side;
    int perWord = 32 / bitsOf(elements.at(number)), perLane = operand.count * perWord;
    for (int part = 0; part < operand.count; ++part) {
      Lanes<uint32_t> words = wave.words(operand, part);
      if (isRepeated && !std::equal(words.begin(), words.begin() + Side, words.begin() + Side))
        refuse("the halves of the wave hold different operands");
      for (int place = 0; place < perWord; ++place) {
        Lanes<float> values = factors(wave, words, elements.at(number), place);
        for (int group = 0; group < groups; ++group)
          std::copy_n(&values[group * Side], Side,
                      matrix.at(group * perLane + part * perWord + place).begin());
      }
    }
    return groups * perLane;
  }

  /// The row of D that a group of lanes has in a register.
  static int rowOf(int part, int group, Isa isa) {
    if (isRdna(isa))
      return isa == Isa::Rdna4 ? 8 * group + part : 2 * part + group;
    return 4 * (part / 4 * (kLanes / Side) + group) + part % 4;
  }

  void operator()(Wave &wave, const Instruction &it) const {
    Isa isa = wave.group.isa;
    Matrix a, b;
    int depth = unpack(wave, it, 0, a), parts = it.operands[0].count;
    unpack(wave, it, 1, b);
    const Operand &addend = it.operands[3];
    std::array<Lanes<uint32_t>, 16> results;
    for (int part = 0; part < parts; ++part) {
      Lanes<uint32_t> addends = wave.words(addend, addend.kind == Operand::Vector ? part : 0);
      Lanes<float> sums = start(addends);
      for (int group = 0; group < Side / parts; ++group) {
        using Row = float __attribute__((vector_size(Side * sizeof(float))));
        Row row, factors;
        std::memcpy(&row, &sums[group * Side], sizeof row);
        for (int k = 0, i = rowOf(part, group, isa); k < depth; ++k) {
          std::memcpy(&factors, b[k].data(), sizeof factors);
          row += a[k][i] * factors;
        }
        std::memcpy(&sums[group * Side], &row, sizeof row);
      }
      results.at(part) = finish(addends, sums);
    }
    // These ignore EXEC.
    for (int part = 0; part < parts; ++part)
      wave.setWords(it.operands[0], part, results.at(part), ~uint64_t{0});
  }
};

/// From the end of an instruction's name. In `iu8`, neg_lo marks the operands that are signed.
std::optional<Product> productOf(const Instruction &it) {
  using enum Element;
  llvm::StringRef name = it.name;
  name.consume_back("_1k");
  auto byte = [&](int number) { return (it.negLow >> number & 1) != 0 ? I8 : U8; };
  std::optional<Product> product = llvm::StringSwitch<std::optional<Product>>(name)
                                       .EndsWith("bf16", Product{Bf16, Bf16})
                                       .EndsWith("f16", Product{F16, F16})
                                       .EndsWith("f32", Product{F32, F32})
                                       .EndsWith("fp8_fp8", Product{Fp8, Fp8})
                                       .EndsWith("fp8_bf8", Product{Fp8, Bf8})
                                       .EndsWith("bf8_fp8", Product{Bf8, Fp8})
                                       .EndsWith("bf8_bf8", Product{Bf8, Bf8})
                                       .EndsWith("iu8", Product{byte(0), byte(1)})
                                       .EndsWith("i8", Product{I8, I8})
                                       .Default(std::nullopt);
  bool hasWideSums = name.contains("_f32_") || name.contains("_i32_");
  if (!product || !hasWideSums || name.ends_with("xf32") || it.clamps)
    return std::nullopt;
  return product;
}

} // namespace

Semantics findProduct(const Instruction &it) {
  bool isDot = it.name.starts_with("v_dot");
  std::optional<Product> product = isDot || it.kind == Class::Matrix ? productOf(it) : std::nullopt;
  if (!product)
    return nullptr;
  if (isDot)
    return Dot{*product};
  // More registers than these would hold several blocks.
  int parts = it.operands[0].count;
  if (it.name.find("_16x16x") != std::string::npos && parts <= 8)
    return MatrixProduct<16>{*product};
  if (it.name.find("_32x32x") != std::string::npos && parts == 16)
    return MatrixProduct<32>{*product};
  return nullptr;
}

} // namespace conv::sim
