#include "conv/Schedule/SharedLayout.h"

#include <bit>
#include <set>
#include <utility>

namespace conv {

constexpr int64_t kBankBytes = 4, kBanksOfWrites = 32, kMostLanesServed = 32;

SharedLayout::SharedLayout(const SimtSchedule &schedule, size_t input, const ChipFamily &family) {
  const SimtOperand &operand = schedule.operands.at(input);
  int64_t bytes = bytesOf(schedule.sharedType());
  int64_t side = schedule.sideOf(input).size, depth = schedule.reduction.size;
  strides = operand.liesAlongSide ? Cell{bytes, side * bytes} : Cell{depth * bytes, bytes};

  write = {{}, (operand.isTransposed() ? operand.stack : operand.width) * bytes, kBanksOfWrites};
  read = {{}, schedule.fragment.readBytes(operand.liesAlongSide), family.banks};
  for (int64_t lane = 0; lane < kMostLanesServed; ++lane) {
    auto fitsBanks = [&](const Access &it) { return lane * it.bytes < it.banks * kBankBytes; };
    if (fitsBanks(write))
      write.places.push_back(schedule.spotOf(input, lane, 0));
    if (read.bytes == kFullAlignment ? (family.wideReadLanes >> lane & 1) != 0 : fitsBanks(read))
      read.places.push_back(schedule.fragment.readOf(input, lane, operand.liesAlongSide));
  }
  search(side * depth * bytes);
}

/// One bit at a time. A bit flips only lower ones, so no two places ever meet.
void SharedLayout::search(int64_t tileBytes) {
  flips.assign(std::countr_zero<uint64_t>(tileBytes), 0);
  auto clocks = [&] { return 2 * readClocks() + writeClocks(); };
  for (int64_t least = clocks(), before = 0; least != before;) {
    before = least;
    for (size_t bit = 0; bit < flips.size(); ++bit) {
      int64_t end = std::min(int64_t{1} << bit, read.banks * kBankBytes);
      for (int64_t flip = kFullAlignment; flip < end; flip += kFullAlignment) {
        int64_t kept = std::exchange(flips[bit], flip), tried = clocks();
        if (tried < least)
          least = tried;
        else
          flips[bit] = kept;
      }
    }
  }
}

int64_t SharedLayout::offsetOf(Cell place) const {
  int64_t plain = place[0] * strides[0] + place[1] * strides[1], offset = plain;
  for (size_t bit = 0; bit < flips.size(); ++bit)
    offset ^= (plain >> bit & 1) * flips[bit];
  return offset;
}

/// Every lane conflicts with as many others as the first does. Lanes that want one word share it.
int64_t SharedLayout::clocksOf(const Access &access) const {
  std::set<int64_t> words;
  for (Cell place : access.places)
    if (int64_t word = offsetOf(place) / kBankBytes; word % access.banks == 0)
      words.insert(word);
  return std::ssize(words);
}

} // namespace conv
