#include "Counts.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <span>

namespace conv::sim {

constexpr int kLineBytes = 128, kBankBytes = 4;

Counts &Counts::operator+=(const Counts &other) {
  for (auto [mine, added] : llvm::zip(values, other.values))
    mine += added;
  return *this;
}

/// As AMD's matrix instruction calculator gives them. CDNA 4's deeper forms take CDNA 3's time.
int matrixClocksOf(const Instruction &it, Isa isa) {
  llvm::StringRef name = it.name;
  if (isRdna(isa))
    return isa != Isa::Rdna4 ? 32 : name.ends_with("16") ? 16 : 8;
  int clocks = isa < Isa::Cdna3 || name.ends_with("f32") ? 32 : 16;
  return name.contains("32x32") ? 2 * clocks : clocks;
}

static bool hasQuarterRate(const Instruction &it) {
  constexpr std::array<std::string_view, 5> kWideProducts{
      "v_mul_lo_u32", "v_mul_hi_u32", "v_mul_hi_i32", "v_mad_u64_u32", "v_mad_i64_i32"};
  return it.isTranscendental() || llvm::is_contained(kWideProducts, it.name);
}

void Counts::addRuns(const Instruction &it, int64_t runs, Isa isa) {
  (*this)[IssueSlots] += runs * it.issueSlots();
  if (it.kind == Class::Matrix)
    (*this)[MatrixClocks] += runs * matrixClocksOf(it, isa);
  else if (it.isVectorAlu())
    (*this)[VectorClocks] += runs * (isRdna(isa) ? 1 : 4) * (hasQuarterRate(it) ? 4 : 1);
}

namespace {
/// The lanes that the LDS serves in one clock, if no two of them want different words of a bank.
struct LaneGroups {
  int banks;
  llvm::SmallVector<uint64_t, 8> masks;
};
} // namespace

/// CDNA 3 and 4 pair distant lanes in a read of 16 bytes. Elsewhere we assume that neighbours go
/// together, as many as the banks have room for.
static LaneGroups laneGroupsOf(int bytes, bool isStore, Isa isa) {
  auto inBothHalves = [](int banks, std::initializer_list<uint64_t> masks) {
    LaneGroups groups{banks};
    for (uint64_t mask : masks)
      groups.masks.append({mask, mask << 32});
    return groups;
  };
  if (bytes == 16 && !isStore && isa == Isa::Cdna3)
    return inBothHalves(32, {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000});
  if (bytes == 16 && !isStore && isa == Isa::Cdna4)
    return inBothHalves(64, {0x0ff0f00f, 0xf00f0ff0});
  LaneGroups groups{bytes == 8 && !isStore && isa == Isa::Cdna4 ? 64 : 32};
  int size = groups.banks * kBankBytes / bytes;
  for (int first = 0; first < kLanes; first += size)
    groups.masks.push_back(((uint64_t{1} << size) - 1) << first);
  return groups;
}

/// The most different pieces that `lanes` want from one of the `slots`, a power of two up to 32.
static int turnsOf(const Lanes<uint32_t> &pieces, uint64_t lanes, unsigned slots) {
  // Mostly there is no conflict, and that is quick to see.
  std::array<uint32_t, 32> last;
  bool conflicts = false;
  forEachLane(lanes, [&](int lane) { last[pieces[lane] & (slots - 1)] = pieces[lane]; });
  forEachLane(lanes,
              [&](int lane) { conflicts |= last[pieces[lane] & (slots - 1)] != pieces[lane]; });
  if (!conflicts)
    return lanes != 0 ? 1 : 0;

  std::array<std::array<uint32_t, 32>, 32> wanted;
  std::array<uint8_t, 32> count{};
  forEachLane(lanes, [&](int lane) {
    uint32_t slot = pieces[lane] & (slots - 1), *end = wanted[slot].data() + count[slot];
    if (std::find(wanted[slot].data(), end, pieces[lane]) == end) {
      *end = pieces[lane];
      ++count[slot];
    }
  });
  return std::ranges::max(count);
}

void Counts::addLdsAccess(const Lanes<uint32_t> &addresses, uint64_t lanes, int bytes, bool isStore,
                          Isa isa) {
  // A lane takes a whole piece of this size, whose banks then act as one.
  unsigned pieceBytes = std::bit_ceil<unsigned>(std::max(bytes, kBankBytes));
  LaneGroups groups = laneGroupsOf(static_cast<int>(pieceBytes), isStore, isa);
  Lanes<uint32_t> pieces = addresses;
  for (uint32_t &piece : pieces)
    piece >>= std::countr_zero(pieceBytes);
  for (uint64_t group : groups.masks) {
    int clocks = turnsOf(pieces, group & lanes, groups.banks * kBankBytes / pieceBytes);
    (*this)[LdsClocks] += clocks;
    (*this)[LdsConflictClocks] += std::max(clocks - 1, 0);
  }
}

void Counts::addGlobalAccess(const Lanes<std::byte *> &places, int bytes) {
  Lanes<uintptr_t> all;
  size_t count = 0;
  for (const std::byte *place : places) {
    all[count] = reinterpret_cast<uintptr_t>(place);
    count += place ? 1 : 0;
  }
  std::span starts(all.data(), count);
  if (!llvm::is_sorted(starts))
    std::ranges::sort(starts);
  uintptr_t bytesEnd = 0, linesEnd = 0, touched = 0, lines = 0;
  for (uintptr_t start : starts) {
    uintptr_t end = start + bytes, lineEnd = (end + kLineBytes - 1) / kLineBytes * kLineBytes;
    touched += end - std::max(start, bytesEnd);
    lines += lineEnd - std::max(start / kLineBytes * kLineBytes, linesEnd);
    bytesEnd = end;
    linesEnd = lineEnd;
  }
  (*this)[GlobalBytes] += touched;
  (*this)[LineBytes] += lines;
}

double Counts::clocksOfOneUnit(Isa isa) const {
  const Counts &all = *this;
  // The nearest cache gives 64 bytes a clock, and RDNA's 128.
  double simds = simdsOf(isa), cacheClocks = all[LineBytes] / (isRdna(isa) ? 128.0 : 64.0);
  // WMMA runs on the vector unit. MFMA has a unit of its own.
  int64_t arithmetic = isRdna(isa) ? all[VectorClocks] + all[MatrixClocks]
                                   : std::max(all[VectorClocks], all[MatrixClocks]);
  // RDNA's two SIMDs each issue every clock. GCN's four take turns, in which waves with different
  // kinds of instruction issue together: we take two.
  double issueClocks = all[IssueSlots] / 2.0;
  return std::max({arithmetic / simds, issueClocks, 1.0 * all[LdsClocks], cacheClocks});
}

} // namespace conv::sim
