#include "Wave.h"

#include "conv/Problem/Error.h"

#include <cstring>

namespace conv::sim {

bool AddressSpace::remove(void *start) {
  latest = {};
  return ranges.erase(static_cast<std::byte *>(start)) > 0;
}

bool AddressSpace::holds(const void *start, size_t bytes) const {
  auto after = ranges.upper_bound(static_cast<const std::byte *>(start));
  if (after == ranges.begin())
    return false;
  auto [first, size] = *std::prev(after);
  size_t offset = reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(first);
  return offset <= size && bytes <= size - offset;
}

std::span<const std::byte> AddressSpace::rangeAround(uint64_t address, size_t bytes) const {
  auto *pointer = std::bit_cast<std::byte *>(address);
  if (!holds(pointer, bytes))
    refuse("it accesses ", bytes, " bytes at ", static_cast<void *>(pointer),
           ", outside every allocation");
  auto [first, size] = *std::prev(ranges.upper_bound(pointer));
  return {first, size};
}

std::byte *Workgroup::outsideLds(uint64_t address) const {
  if (isStrict)
    refuse("it accesses byte ", address, " of an LDS of ", lds.size(), " bytes");
  return nullptr;
}

void Wave::refuseEarlyUse(const Operand &operand, int part) {
  refuse("it uses ", operand.kind == Operand::Vector ? 'v' : 's', operand.first + part,
         " before s_waitcnt has waited for its load");
}

uint64_t Wave::scalar(const Operand &operand, int bits) const {
  switch (operand.kind) {
  case Operand::Scalar:
    for (int part = 0; part < operand.count; ++part)
      checkArrived(operand, part);
    return sgprs.at(operand.first) |
           (operand.count > 1 ? uint64_t{sgprs.at(operand.first + 1)} << 32 : 0);
  case Operand::Real:
    return bits == 16   ? std::bit_cast<uint16_t>(static_cast<_Float16>(operand.real))
           : bits == 32 ? std::bit_cast<uint32_t>(static_cast<float>(operand.real))
                        : std::bit_cast<uint64_t>(operand.real);
  case Operand::LdsDirect: {
    // M0 holds the address, and above it the type: 0 is a byte, 1 a short and 2 a dword.
    uint32_t value = 0, bytes = 1 << std::min(sgprs[kM0] >> 16 & 7, 2U);
    if (const std::byte *source = group.ldsAt(sgprs[kM0] & 0xffff, bytes))
      std::memcpy(&value, source, bytes);
    return value;
  }
  case Operand::Scc:
    return scc ? 1 : 0;
  default:
    return operand.integer;
  }
}

void Wave::setScalar(const Operand &operand, uint64_t value) {
  for (int part = 0; part < operand.count; ++part, value >>= 32) {
    checkArrived(operand, part);
    sgprs.at(operand.first + part) = value;
  }
}

void Wave::refuseRegister(int number) const {
  refuse("it uses v", number, ", but the kernel reserves ", vgprs.size(), " registers");
}

Lanes<uint32_t> Wave::words(const Operand &operand, int part, int bits) const {
  if (operand.kind == Operand::Vector)
    return arrived(operand, part);
  Lanes<uint32_t> values;
  values.fill(scalar(operand, bits) >> 32 * part);
  return values;
}

void Wave::setWords(const Operand &operand, int part, const Lanes<uint32_t> &values,
                    uint64_t lanes) {
  if (!group.isStrict)
    arrivals.at(operand.slot(part)) = {};
  checkArrived(operand, part);
  Lanes<uint32_t> &target = vgpr(operand.first + part);
  // The upper lanes of a wave of 32 are never looked at.
  if (lanes == ~uint64_t{0} || (lanes == UINT32_MAX && isRdna(group.isa)))
    target = values;
  else
    forEachLane(lanes, [&](int lane) { target[lane] = values[lane]; });
}

void Wave::issue(Queue queue, const Operand &destination) {
  auto index = static_cast<size_t>(queue);
  ++issued.at(index);
  for (int part = 0; destination.kind != Operand::Off && part < destination.count; ++part) {
    if (arrivals.at(destination.slot(part)).queue != queue)
      checkArrived(destination, part);
    arrivals.at(destination.slot(part)) = {queue, issued.at(index)};
  }
  // A wave stalls before a counter would overflow.
  await(group.isa == Isa::Gfx8 ? 15 : 63, isRdna(group.isa) ? 63 : 15, false);
}

void Wave::issueLdsStore() {
  issue(Queue::Lds);
  lastLdsStore = issued.at(static_cast<size_t>(Queue::Lds));
}

void Wave::checkLdsStored() const {
  if (group.isStrict && lastLdsStore > finished.at(static_cast<size_t>(Queue::Lds)))
    refuse("it reaches a barrier before s_waitcnt has waited for its stores to the LDS");
}

void Wave::await(int memory, int lds, bool awaitsScalars) {
  auto leave = [&](Queue queue, int64_t pending) {
    auto index = static_cast<size_t>(queue);
    finished.at(index) = std::max(finished.at(index), issued.at(index) - pending);
  };
  if (memory >= 0)
    leave(Queue::VectorMemory, memory);
  if (lds >= 0)
    leave(Queue::Lds, lds);
  if (awaitsScalars)
    leave(Queue::ScalarMemory, 0);
}

} // namespace conv::sim
