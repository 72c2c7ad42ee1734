// The scalar unit: arithmetic, comparisons and control.
#include "Wave.h"

#include <optional>

namespace conv::sim {
namespace {

using Table = std::map<std::string, Semantics, std::less<>>;

enum class Flag : uint8_t { Kept, Nonzero };

template <class T> T source(const Wave &wave, const Instruction &it, size_t number) {
  return static_cast<T>(wave.scalar(it.operands.at(number), 8 * sizeof(T)));
}

/// `compute` takes SCC, which it may change, and the last two operands.
template <class T, class Compute> Semantics arithmetic(Flag flag, Compute compute) {
  return [=](Wave &wave, const Instruction &it) {
    size_t last = it.operands.size() - 1;
    T result = compute(wave.scc, source<T>(wave, it, last - 1), source<T>(wave, it, last));
    wave.setScalar(it.operands[0], result);
    if (flag == Flag::Nonzero)
      wave.scc = result != 0;
  };
}

template <class T> T extract(T value, uint32_t control) {
  constexpr uint32_t kBits = 8 * sizeof(T);
  uint32_t offset = control % kBits, width = std::min(control >> 16 & 127, kBits - offset);
  auto raised = static_cast<std::make_unsigned_t<T>>(value) << (kBits - offset - width) % kBits;
  return width == 0 ? 0 : static_cast<T>(raised) >> (kBits - width);
}

template <class T> void addBitwise(Table &table) {
  constexpr T kMask = 8 * sizeof(T) - 1;
  using Signed = std::make_signed_t<T>;
  std::string bits = std::to_string(8 * sizeof(T));
  std::map<std::string, T (*)(T, T)> logic{{"and", [](T a, T b) { return a & b; }},
                                           {"or", [](T a, T b) { return a | b; }},
                                           {"xor", [](T a, T b) { return a ^ b; }},
                                           {"andn2", [](T a, T b) { return a & ~b; }},
                                           {"orn2", [](T a, T b) { return a | ~b; }},
                                           {"nand", [](T a, T b) { return ~(a & b); }},
                                           {"nor", [](T a, T b) { return ~(a | b); }},
                                           {"xnor", [](T a, T b) { return ~(a ^ b); }},
                                           {"not", [](T, T b) { return ~b; }},
                                           {"lshl", [](T a, T b) { return a << (b & kMask); }},
                                           {"lshr", [](T a, T b) { return a >> (b & kMask); }}};
  for (const auto &[stem, op] : logic) {
    table[std::string("s_").append(stem).append("_b").append(bits)] =
        arithmetic<T>(Flag::Nonzero, [op](bool &, T a, T b) { return op(a, b); });
    table[std::string("s_").append(stem).append("_saveexec_b").append(bits)] =
        [op](Wave &wave, const Instruction &it) {
          uint64_t before = wave.exec(), after = op(source<T>(wave, it, 1), before);
          wave.setScalar(it.operands[0], before);
          wave.setScalar(Wave::kExecOperand, after);
          wave.scc = after != 0;
        };
  }
  auto add = [&](const char *stem, Flag flag, auto compute) {
    table[stem + bits] = arithmetic<T>(flag, compute);
  };
  add("s_mov_b", Flag::Kept, [](bool &, T, T b) { return b; });
  add("s_cselect_b", Flag::Kept, [](bool &scc, T a, T b) { return scc ? a : b; });
  add("s_ashr_i", Flag::Nonzero, [](bool &, Signed a, T b) { return a >> (b & kMask); });
  add("s_bfe_u", Flag::Nonzero, [](bool &, T a, T b) { return extract(a, b); });
  add("s_bfe_i", Flag::Nonzero, [](bool &, Signed a, T b) { return extract(a, b); });
  add("s_bfm_b", Flag::Kept,
      [](bool &, T a, T b) { return ((T{1} << (a & kMask)) - 1) << (b & kMask); });
  add("s_bitset0_b", Flag::Kept, [](bool &, T a, T b) { return a & ~(T{1} << (b & kMask)); });
  add("s_bitset1_b", Flag::Kept, [](bool &, T a, T b) { return a | T{1} << (b & kMask); });
  for (T wanted : {0, 1})
    table["s_bitcmp" + std::to_string(wanted) + "_b" + bits] = [=](Wave &wave,
                                                                   const Instruction &it) {
      wave.scc = (source<T>(wave, it, 0) >> (source<T>(wave, it, 1) & kMask) & 1) == wanted;
    };
}

/// `Short` is how the immediate of the form with k extends.
template <class T, class Short> void addComparisons(Table &table, const std::string &type) {
  std::map<std::string, bool (*)(T, T)> tests{
      {"eq", [](T a, T b) { return a == b; }}, {"lg", [](T a, T b) { return a != b; }},
      {"lt", [](T a, T b) { return a < b; }},  {"le", [](T a, T b) { return a <= b; }},
      {"gt", [](T a, T b) { return a > b; }},  {"ge", [](T a, T b) { return a >= b; }}};
  for (const auto &[stem, test] : tests) {
    std::string suffix = stem + type;
    table["s_cmp_" + suffix] = [test](Wave &wave, const Instruction &it) {
      wave.scc = test(source<T>(wave, it, 0), source<T>(wave, it, 1));
    };
    table["s_cmpk_" + suffix] = [test](Wave &wave, const Instruction &it) {
      wave.scc = test(source<T>(wave, it, 0), source<Short>(wave, it, 1));
    };
  }
}

/// SCC says whether the exact result fits `T`.
template <class T> T checked(bool &scc, int64_t exact) {
  scc = exact != static_cast<T>(exact);
  return static_cast<T>(exact);
}

void addArithmetic(Table &table) {
  using U = uint32_t;
  using I = int32_t;
  using Wide = int64_t;
  auto add = [&](const char *name, U (*compute)(bool &, U, U), Flag flag = Flag::Kept) {
    table[name] = arithmetic<U>(flag, compute);
  };
  add("s_add_u32", [](bool &c, U a, U b) { return checked<U>(c, Wide{a} + b); });
  add("s_addc_u32", [](bool &c, U a, U b) { return checked<U>(c, Wide{a} + b + c); });
  add("s_sub_u32", [](bool &c, U a, U b) { return checked<U>(c, Wide{a} - b); });
  add("s_subb_u32", [](bool &c, U a, U b) { return checked<U>(c, Wide{a} - b - c); });
  add("s_add_i32", [](bool &c, U a, U b) -> U { return checked<I>(c, Wide{I(a)} + I(b)); });
  add("s_sub_i32", [](bool &c, U a, U b) -> U { return checked<I>(c, Wide{I(a)} - I(b)); });
  add("s_addk_i32", [](bool &c, U a, U b) -> U { return checked<I>(c, Wide{I(a)} + int16_t(b)); });
  add("s_lshl1_add_u32", [](bool &c, U a, U b) { return checked<U>(c, Wide{a} * 2 + b); });
  add("s_lshl2_add_u32", [](bool &c, U a, U b) { return checked<U>(c, Wide{a} * 4 + b); });
  add("s_lshl3_add_u32", [](bool &c, U a, U b) { return checked<U>(c, Wide{a} * 8 + b); });
  add("s_lshl4_add_u32", [](bool &c, U a, U b) { return checked<U>(c, Wide{a} * 16 + b); });
  table["s_add_u64"] =
      arithmetic<uint64_t>(Flag::Kept, [](bool &, auto a, auto b) { return a + b; });
  table["s_sub_u64"] =
      arithmetic<uint64_t>(Flag::Kept, [](bool &, auto a, auto b) { return a - b; });
  table["s_mul_u64"] =
      arithmetic<uint64_t>(Flag::Kept, [](bool &, auto a, auto b) { return a * b; });
  add("s_mul_i32", [](bool &, U a, U b) { return a * b; });
  add("s_mulk_i32", [](bool &, U a, U b) { return a * int16_t(b); });
  add("s_mul_hi_u32", [](bool &, U a, U b) -> U { return uint64_t{a} * b >> 32; });
  add("s_mul_hi_i32", [](bool &, U a, U b) -> U { return Wide{I(a)} * I(b) >> 32; });
  add("s_min_u32", [](bool &c, U a, U b) { return c = a < b, c ? a : b; });
  add("s_max_u32", [](bool &c, U a, U b) { return c = a > b, c ? a : b; });
  add("s_min_i32", [](bool &c, U a, U b) { return c = I(a) < I(b), c ? a : b; });
  add("s_max_i32", [](bool &c, U a, U b) { return c = I(a) > I(b), c ? a : b; });
  add("s_abs_i32", [](bool &, U, U b) { return I(b) < 0 ? -b : b; }, Flag::Nonzero);
  add("s_movk_i32", [](bool &, U, U b) -> U { return int16_t(b); });
  add("s_cmovk_i32", [](bool &c, U a, U b) -> U { return c ? int16_t(b) : a; });
  add("s_sext_i32_i16", [](bool &, U, U b) -> U { return int16_t(b); });
  add("s_sext_i32_i8", [](bool &, U, U b) { return ((b & 0xff) ^ 0x80) - 0x80; });
  add("s_brev_b32", [](bool &, U, U b) { return reversed(b); });
  add("s_pack_ll_b32_b16", [](bool &, U a, U b) { return (a & 0xffff) | b << 16; });
  add("s_pack_lh_b32_b16", [](bool &, U a, U b) { return (a & 0xffff) | (b & 0xffff0000); });
  add("s_pack_hh_b32_b16", [](bool &, U a, U b) { return a >> 16 | (b & 0xffff0000); });
}

void addControl(Table &table) {
  auto branch = [&](const char *name, bool (*isTaken)(const Wave &)) {
    table[name] = [isTaken](Wave &wave, const Instruction &it) {
      if (isTaken(wave))
        wave.pc += 4 * source<int16_t>(wave, it, 0);
    };
  };
  branch("s_branch", [](const Wave &) { return true; });
  branch("s_cbranch_scc0", [](const Wave &wave) { return !wave.scc; });
  branch("s_cbranch_scc1", [](const Wave &wave) { return wave.scc; });
  branch("s_cbranch_vccz", [](const Wave &wave) { return wave.vcc() == 0; });
  branch("s_cbranch_vccnz", [](const Wave &wave) { return wave.vcc() != 0; });
  branch("s_cbranch_execz", [](const Wave &wave) { return wave.exec() == 0; });
  branch("s_cbranch_execnz", [](const Wave &wave) { return wave.exec() != 0; });
  table["s_getpc_b64"] = [](Wave &wave, auto &it) { wave.setScalar(it.operands[0], wave.pc); };
  table["s_setpc_b64"] = [](Wave &wave, auto &it) { wave.pc = wave.scalar(it.operands[0]); };
  table["s_waitcnt"] = [](Wave &wave, auto &it) {
    wave.await(it.vmcnt, it.lgkmcnt, it.lgkmcnt == 0);
  };
  table["s_barrier_signal"] = [](Wave &wave, auto &) { wave.checkLdsStored(); };
  table["s_barrier"] = [](Wave &wave, auto &) {
    wave.checkLdsStored();
    wave.state = Wave::State::AtBarrier;
  };
  table["s_endpgm"] = [](Wave &wave, auto &) { wave.state = Wave::State::Ended; };
  for (const char *name : {"s_nop", "s_setprio", "s_sleep", "v_nop"})
    table[name] = [](Wave &, auto &) {};
}

} // namespace

Semantics findScalar(const Instruction &it) {
  static const Table table = [] {
    Table all;
    addBitwise<uint32_t>(all);
    addBitwise<uint64_t>(all);
    addComparisons<uint32_t, uint16_t>(all, "_u32");
    addComparisons<int32_t, int16_t>(all, "_i32");
    addComparisons<uint64_t, uint16_t>(all, "_u64");
    addArithmetic(all);
    addControl(all);
    return all;
  }();
  return table.contains(it.name) ? table.at(it.name) : nullptr;
}

} // namespace conv::sim
