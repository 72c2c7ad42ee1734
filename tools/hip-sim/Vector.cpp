// Vector instructions that are a function of each lane's sources. The function's signature says how
// the operands are read and written.
#include "Operands.h"

#include <cmath>

namespace conv::sim {
namespace {

using Table = std::map<std::string, Semantics, std::less<>>;
using U = uint32_t;
using I = int32_t;
using U16 = uint16_t;
using I16 = int16_t;
using U64 = uint64_t;
using I64 = int64_t;

template <class Result, class... Sources>
using WaveFunction = Lanes<Result> (*)(const Lanes<Sources> &...);

/// `Function` is a lambda's type, so that the host computes several lanes at a time.
template <class Function, class Result, class... Sources>
WaveFunction<Result, Sources...> forWholeWave(Result (*)(Sources...)) {
  return [](const Lanes<Sources> &...sources) {
    Lanes<Result> results;
    for (int lane = 0; lane < kLanes; ++lane)
      results[lane] = Function()(sources[lane]...);
    return results;
  };
}

template <class Result, class... Sources>
Lanes<Result> compute(WaveFunction<Result, Sources...> function, const Wave &wave,
                      const Instruction &it, Part part) {
  return [&]<size_t... Numbers>(std::index_sequence<Numbers...>) {
    return function(read<Sources>(wave, it, Numbers, part)...);
  }(std::index_sequence_for<Sources...>());
}

/// The commonest case by far: whole words, with no modifier. Registers are read where they lie.
template <class Result, class... Sources>
void computePlainly(WaveFunction<Result, Sources...> function, Wave &wave, const Instruction &it) {
  std::array<Lanes<uint32_t>, sizeof...(Sources)> copies;
  auto source = [&]<class T>(size_t number, T) -> const Lanes<T> & {
    const Operand &operand = it.operands.at(1 + number);
    if (operand.kind == Operand::Vector && !flushes<T>(wave))
      return reinterpret_cast<const Lanes<T> &>(wave.arrived(operand));
    return reinterpret_cast<const Lanes<T> &>(copies[number] =
                                                  inMode<T>(wave, wave.words(operand)));
  };
  Lanes<Result> results = [&]<size_t... Numbers>(std::index_sequence<Numbers...>) {
    return function(source(Numbers, Sources())...);
  }(std::index_sequence_for<Sources...>());
  auto &words = reinterpret_cast<Lanes<uint32_t> &>(results);
  if (flushes<Result>(wave))
    flushSubnormals<Result>(words);
  wave.setWords(it.operands[0], 0, words, wave.exec());
}

struct Builder {
  Table table;

  template <class Result, class... Sources>
  void plain(const std::string &name, WaveFunction<Result, Sources...> function) {
    // From GFX9 on, the 16-bit instructions with three sources write half a register.
    bool isHalfWriter = sizeof(Result) == 2 && sizeof...(Sources) == 3 &&
                        name.find("legacy") == std::string::npos && !name.starts_with("mac");
    table["v_" + name] = [=](Wave &wave, const Instruction &it) {
      if constexpr (sizeof(Result) == 4 && ((sizeof(Sources) == 4) && ...))
        if (it.isPlain)
          return computePlainly(function, wave, it);
      write(wave, it, compute(function, wave, it, Part::Whole),
            isHalfWriter && wave.group.isa != Isa::Gfx8);
    };
  }

  template <class Result, class... Sources>
  void packed(const std::string &name, WaveFunction<Result, Sources...> function) {
    table["v_pk_" + name] = [=](Wave &wave, const Instruction &it) {
      auto half = [&](Part part) { return finished(wave, it, compute(function, wave, it, part)); };
      Lanes<U> low = half(Part::Low), high = half(Part::High);
      if (sizeof(Result) == 4)
        wave.setWords(it.operands[0], 1, high, wave.exec());
      for (int lane = 0; sizeof(Result) == 2 && lane < kLanes; ++lane)
        low[lane] |= high[lane] << 16;
      wave.setWords(it.operands[0], 0, low, wave.exec());
    };
  }

  template <class Function> void add(const std::string &name, Function function) {
    plain(name, forWholeWave<Function>(+function));
  }
  /// With its packed form.
  template <class Function> void both(const std::string &name, Function function) {
    add(name, function);
    packed(name, forWholeWave<Function>(+function));
  }
};

template <class T> T saturated(double value) {
  using Limits = std::numeric_limits<T>;
  return std::isnan(value)
             ? 0
             : static_cast<T>(std::clamp<double>(value, Limits::min(), Limits::max()));
}

template <class T>
constexpr auto kMedian =
    [](T a, T b, T c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); };
I64 signed24(U value) { return static_cast<I>(value << 8) >> 8; }
U64 unsigned24(U value) { return value & 0xffffff; }

template <class T> void addComparisons(Builder &b, const std::string &type) {
  b.add("cmp_eq_" + type, [](T x, T y) { return x == y; });
  b.add("cmp_lt_" + type, [](T x, T y) { return x < y; });
  b.add("cmp_le_" + type, [](T x, T y) { return x <= y; });
  b.add("cmp_gt_" + type, [](T x, T y) { return x > y; });
  b.add("cmp_ge_" + type, [](T x, T y) { return x >= y; });
  b.add((kIsFloat<T> ? "cmp_neq_" : "cmp_ne_") + type, [](T x, T y) { return x != y; });
  if constexpr (kIsFloat<T>) {
    b.add("cmp_nlt_" + type, [](T x, T y) { return !(x < y); });
    b.add("cmp_nle_" + type, [](T x, T y) { return !(x <= y); });
    b.add("cmp_ngt_" + type, [](T x, T y) { return !(x > y); });
    b.add("cmp_nge_" + type, [](T x, T y) { return !(x >= y); });
    b.add("cmp_lg_" + type, [](T x, T y) { return std::islessgreater(float(x), float(y)); });
    b.add("cmp_nlg_" + type, [](T x, T y) { return !std::islessgreater(float(x), float(y)); });
    b.add("cmp_u_" + type, [](T x, T y) { return std::isunordered(float(x), float(y)); });
    b.add("cmp_o_" + type, [](T x, T y) { return !std::isunordered(float(x), float(y)); });
  }
}

template <class T> void addOrdering(Builder &b, const std::string &type) {
  addComparisons<T>(b, type);
  b.both("min_" + type, [](T x, T y) { return std::min(x, y); });
  b.both("max_" + type, [](T x, T y) { return std::max(x, y); });
  b.add("min3_" + type, [](T x, T y, T z) { return std::min({x, y, z}); });
  b.add("max3_" + type, [](T x, T y, T z) { return std::max({x, y, z}); });
  b.add("med3_" + type, kMedian<T>);
  b.add("maxmin_" + type, [](T x, T y, T z) { return std::min(std::max(x, y), z); });
  b.add("minmax_" + type, [](T x, T y, T z) { return std::max(std::min(x, y), z); });
}

template <class T> void addFloats(Builder &b, const std::string &type) {
  addComparisons<T>(b, type);
  b.both("add_" + type, [](T x, T y) -> T { return x + y; });
  b.add("sub_" + type, [](T x, T y) -> T { return x - y; });
  b.add("subrev_" + type, [](T x, T y) -> T { return y - x; });
  b.both("mul_" + type, [](T x, T y) -> T { return x * y; });
  b.both("min_" + type, [](T x, T y) { return T(std::fmin(float(x), float(y))); });
  b.both("max_" + type, [](T x, T y) { return T(std::fmax(float(x), float(y))); });
  for (const char *stem : {"fma_", "fmac_", "fmaak_", "fmamk_"})
    b.both(stem + type, [](T x, T y, T z) { return T(std::fma(float(x), float(y), float(z))); });
  for (const char *stem : {"mad_", "mac_", "madak_", "madmk_"})
    b.add(stem + type, [](T x, T y, T z) -> T { return T(x * y) + z; });
}

float maximum(float x, float y) {
  return std::isnan(x) || x > y || (x == y && std::signbit(y)) ? x : y;
}

void addFunctions(Builder &b) {
  for (const char *name : {"rcp_f32", "rcp_iflag_f32"})
    b.add(name, [](float x) { return 1 / x; });
  b.add("sqrt_f32", [](float x) { return std::sqrt(x); });
  b.add("rsq_f32", [](float x) { return 1 / std::sqrt(x); });
  b.add("trunc_f32", [](float x) { return std::trunc(x); });
  b.add("floor_f32", [](float x) { return std::floor(x); });
  b.add("ceil_f32", [](float x) { return std::ceil(x); });
  b.add("rndne_f32", [](float x) { return std::nearbyint(x); });
  b.add("ldexp_f32", [](float x, I power) { return std::ldexp(x, power); });
  b.add("med3_f32", kMedian<float>);
  // Unlike max and min, these pass a NaN on, and put -0 below +0.
  b.add("maximum_f32", [](float x, float y) { return maximum(x, y); });
  b.add("minimum_f32", [](float x, float y) { return -maximum(-x, -y); });
  b.add("maximum3_f32", [](float x, float y, float z) { return maximum(maximum(x, y), z); });
  b.add("minimum3_f32", [](float x, float y, float z) { return -maximum(maximum(-x, -y), -z); });
  b.add("cmp_class_f32", [](float x, U classes) {
    // From bit 2 up: infinite, normal, subnormal and zero below zero, and then their mirror.
    int rank = std::isinf(x) ? 3 : std::isnormal(x) ? 2 : x != 0 ? 1 : 0;
    return (classes >> (std::isnan(x) ? 1 : std::signbit(x) ? 5 - rank : 6 + rank) & 1) != 0;
  });
  // v_div_scale does not scale here, so a quotient at the edges of the range is worked out anew.
  b.add("div_fmas_f32", [](float x, float y, float z) { return std::fma(x, y, z); });
  b.add("div_fixup_f32", [](float quotient, float divisor, float dividend) {
    return std::isnormal(quotient) && std::isnormal(1 / divisor) ? quotient : dividend / divisor;
  });
}

/// Rounds to the nearest even.
U toBf16(float x) {
  U bits = toBits(x);
  return std::isnan(x) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void addConversions(Builder &b) {
  b.add("cvt_pk_bf16_f32", [](float x, float y) { return toBf16(x) | toBf16(y) << 16; });
  b.add("cvt_pk_f16_f32", [](float x, float y) { return toBits(Half(x)) | toBits(Half(y)) << 16; });
  b.add("cvt_f32_bf16", [](U16 x) { return fromBits<float>(U{x} << 16); });
  b.add("cvt_f32_u32", [](U x) { return float(x); });
  b.add("cvt_f32_i32", [](I x) { return float(x); });
  b.add("cvt_u32_f32", [](float x) { return saturated<U>(x); });
  b.add("cvt_i32_f32", [](float x) { return saturated<I>(x); });
  b.add("cvt_u32_u16", [](U16 x) { return U{x}; });
  b.add("cvt_i32_i16", [](I16 x) { return I{x}; });
  b.add("cvt_hi_f32_f16", [](U x) { return float(fromBits<Half>(x >> 16)); });
  b.add("cvt_f32_f16", [](Half x) { return float(x); });
  b.add("cvt_f16_f32", [](float x) { return Half(x); });
  b.add("cvt_f16_i16", [](I16 x) { return Half(x); });
  b.add("cvt_f16_u16", [](U16 x) { return Half(x); });
  b.add("cvt_f32_ubyte0", [](U x) { return float(x & 0xff); });
  b.add("cvt_f32_ubyte1", [](U x) { return float(x >> 8 & 0xff); });
  b.add("cvt_f32_ubyte2", [](U x) { return float(x >> 16 & 0xff); });
  b.add("cvt_f32_ubyte3", [](U x) { return float(x >> 24); });
  b.add("cvt_pk_u16_u32", [](U x, U y) { return saturated<U16>(x) | U{saturated<U16>(y)} << 16; });
  b.add("pack_b32_f16", [](U16 x, U16 y) { return x | U{y} << 16; });
}

/// A name that ends in "+clamp" saturates.
void addIntegers(Builder &b) {
  b.add("add_u32", [](U x, U y) { return x + y; });
  b.add("sub_u32", [](U x, U y) { return x - y; });
  b.add("subrev_u32", [](U x, U y) { return y - x; });
  b.add("sub_u32+clamp", [](U x, U y) { return x - std::min(x, y); });
  b.add("add3_u32", [](U x, U y, U z) { return x + y + z; });
  b.add("lshl_add_u32", [](U x, U y, U z) { return (x << (y & 31)) + z; });
  b.add("lshl_add_u64", [](U64 x, U y, U64 z) { return (x << (y & 7)) + z; });
  b.add("add_lshl_u32", [](U x, U y, U z) { return (x + y) << (z & 31); });
  b.add("xad_u32", [](U x, U y, U z) { return (x ^ y) + z; });
  b.add("mul_lo_u32", [](U x, U y) { return x * y; });
  b.add("mul_hi_u32", [](U x, U y) -> U { return U64{x} * y >> 32; });
  b.add("mul_hi_i32", [](I x, I y) -> U { return I64{x} * y >> 32; });
  b.add("mul_u32_u24", [](U x, U y) -> U { return unsigned24(x) * unsigned24(y); });
  b.add("mul_i32_i24", [](U x, U y) -> U { return signed24(x) * signed24(y); });
  b.add("mul_hi_u32_u24", [](U x, U y) -> U { return unsigned24(x) * unsigned24(y) >> 32; });
  b.add("mul_hi_i32_i24", [](U x, U y) -> U { return signed24(x) * signed24(y) >> 32; });
  b.add("mad_u32_u24", [](U x, U y, U z) -> U { return unsigned24(x) * unsigned24(y) + z; });
  b.add("mad_i32_i24", [](U x, U y, U z) -> U { return signed24(x) * signed24(y) + z; });
  b.add("mad_u32_u16", [](U16 x, U16 y, U z) { return U{x} * y + z; });
  b.add("mad_i32_i16", [](I16 x, I16 y, U z) { return x * y + z; });

  b.both("add_u16", [](U16 x, U16 y) -> U16 { return x + y; });
  b.both("sub_u16", [](U16 x, U16 y) -> U16 { return x - y; });
  b.both("sub_u16+clamp", [](U16 x, U16 y) -> U16 { return x - std::min(x, y); });
  b.add("add_i16", [](U16 x, U16 y) -> U16 { return x + y; });
  b.both("sub_i16", [](U16 x, U16 y) -> U16 { return x - y; });
  b.add("subrev_u16", [](U16 x, U16 y) -> U16 { return y - x; });
  b.both("mul_lo_u16", [](U16 x, U16 y) -> U16 { return U{x} * y; });
  for (const char *name : {"mad_u16", "mad_i16", "mad_legacy_u16", "mad_legacy_i16"})
    b.both(name, [](U16 x, U16 y, U16 z) -> U16 { return U{x} * y + z; });
}

U permuteBytes(U high, U low, U selectors) {
  U64 bytes = U64{high} << 32 | low;
  U result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    U choice = selectors >> shift & 0xff;
    bool isOnes =
        choice > 12 || (choice >= 8 && choice < 12 && (bytes >> (16 * choice - 113) & 1) != 0);
    result |= (choice < 8 ? bytes >> 8 * choice & 0xff : isOnes ? 0xff : 0) << shift;
  }
  return result;
}

/// Any function of three bits. Bit 4x + 2y + z of the truth table is its value.
template <class T> void applyTruthTable(Wave &wave, const Instruction &it) {
  Lanes<T> x = read<T>(wave, it, 0), y = read<T>(wave, it, 1), z = read<T>(wave, it, 2), results{};
  for (int row = 0; row < 8; ++row)
    for (int lane = 0; (it.truthTable >> row & 1) != 0 && lane < kLanes; ++lane)
      results[lane] |= (row & 4 ? x[lane] : ~x[lane]) & (row & 2 ? y[lane] : ~y[lane]) &
                       (row & 1 ? z[lane] : ~z[lane]);
  write(wave, it, results, /*keepsOtherHalf=*/sizeof(T) == 2);
}

void addBitwise(Builder &b) {
  b.table["v_bitop3_b32"] = applyTruthTable<U>;
  b.table["v_bitop3_b16"] = applyTruthTable<U16>;
  for (const char *name : {"mov_b32", "accvgpr_read_b32", "accvgpr_write_b32", "accvgpr_mov_b32"})
    b.add(name, [](U x) { return x; });
  b.add("mov_b64", [](U64 x) { return x; });
  b.add("not_b32", [](U x) { return ~x; });
  b.add("bfrev_b32", [](U x) { return reversed(x); });
  b.add("and_b32", [](U x, U y) { return x & y; });
  b.add("or_b32", [](U x, U y) { return x | y; });
  b.add("xor_b32", [](U x, U y) { return x ^ y; });
  b.add("xnor_b32", [](U x, U y) { return ~(x ^ y); });
  b.add("xor3_b32", [](U x, U y, U z) { return x ^ y ^ z; });
  b.add("mov_b16", [](U16 x) { return x; });
  b.add("not_b16", [](U16 x) -> U16 { return ~x; });
  b.add("and_b16", [](U16 x, U16 y) -> U16 { return x & y; });
  b.add("or_b16", [](U16 x, U16 y) -> U16 { return x | y; });
  b.add("xor_b16", [](U16 x, U16 y) -> U16 { return x ^ y; });
  b.add("or3_b32", [](U x, U y, U z) { return x | y | z; });
  b.add("and_or_b32", [](U x, U y, U z) { return (x & y) | z; });
  b.add("lshl_or_b32", [](U x, U y, U z) { return x << (y & 31) | z; });
  b.add("bfi_b32", [](U mask, U x, U y) { return (mask & x) | (~mask & y); });
  b.add("bfe_u32", [](U x, U at, U width) { return x >> (at & 31) & ((1U << (width & 31)) - 1); });
  b.add("bfe_i32", [](I x, U at, U width) {
    U rest = 32 - (width & 31);
    return rest == 32 ? 0 : I(U(x >> (at & 31)) << rest) >> rest;
  });
  b.add("alignbit_b32", [](U x, U y, U by) -> U { return (U64{x} << 32 | y) >> (by & 31); });
  b.add("alignbyte_b32", [](U x, U y, U by) -> U { return (U64{x} << 32 | y) >> 8 * (by & 3); });
  b.add("perm_b32", [](U high, U low, U selectors) { return permuteBytes(high, low, selectors); });
  b.add("lshlrev_b32", [](U by, U x) { return x << (by & 31); });
  b.add("lshrrev_b32", [](U by, U x) { return x >> (by & 31); });
  b.add("ashrrev_i32", [](U by, I x) { return x >> (by & 31); });
  b.add("lshlrev_b64", [](U by, U64 x) { return x << (by & 63); });
  b.add("lshrrev_b64", [](U by, U64 x) { return x >> (by & 63); });
  b.add("ashrrev_i64", [](U by, I64 x) { return x >> (by & 63); });
  b.both("lshlrev_b16", [](U16 by, U16 x) -> U16 { return x << (by & 15); });
  b.both("lshrrev_b16", [](U16 by, U16 x) -> U16 { return x >> (by & 15); });
  b.both("ashrrev_i16", [](U16 by, I16 x) -> I16 { return x >> (by & 15); });
}

Table buildTable() {
  Builder b;
  addOrdering<U>(b, "u32");
  addOrdering<I>(b, "i32");
  addOrdering<U16>(b, "u16");
  addOrdering<I16>(b, "i16");
  addComparisons<U64>(b, "u64");
  addComparisons<I64>(b, "i64");
  addFloats<float>(b, "f32");
  addFloats<Half>(b, "f16");
  addFunctions(b);
  addConversions(b);
  addIntegers(b);
  addBitwise(b);
  return b.table;
}

} // namespace

Semantics findVector(const Instruction &it) {
  static const Table table = buildTable();
  bool isFloat = it.name.ends_with("_f32") || it.name.ends_with("_f16");
  std::string name = it.name + (it.clamps && !isFloat ? "+clamp" : "");
  bool setsExec = name.starts_with("v_cmpx_");
  auto found = table.find(setsExec ? name.erase(std::string_view("v_cmp").size(), 1) : name);
  if (found == table.end() || !setsExec)
    return found == table.end() ? nullptr : found->second;
  return [&compare = found->second](Wave &wave, const Instruction &it) {
    compare(wave, it);
    wave.setScalar(Wave::kExecOperand, wave.scalar(it.operands[0]));
  };
}

} // namespace conv::sim
