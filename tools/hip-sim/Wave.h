// The state of one wave of 64 lanes, and the checks on its use of registers and memory.
#pragma once

#include "Counts.h"
#include "Hazards.h"
#include "Races.h"
#include "llvm/Support/MathExtras.h"

#include <span>

namespace conv::sim {

/// The device's memory is the host's. Kernels may touch only the ranges that are listed here.
class AddressSpace {
public:
  void add(std::span<std::byte> range) { ranges[range.data()] = range.size(); }
  bool remove(void *start);
  bool holds(const void *start, size_t bytes) const;
  /// Refuses an access that is not within one range.
  std::byte *at(uint64_t address, size_t bytes) {
    uint64_t offset = address - reinterpret_cast<uintptr_t>(latest.data());
    if (offset >= latest.size() || bytes > latest.size() - offset)
      latest = rangeAround(address, bytes);
    return std::bit_cast<std::byte *>(address);
  }

private:
  std::span<const std::byte> rangeAround(uint64_t address, size_t bytes) const;

  std::map<const std::byte *, size_t> ranges;
  std::span<const std::byte> latest;
};

struct Workgroup {
  AddressSpace &memory;
  Isa isa;
  /// If not, a kernel may reach past its LDS, overwrite a register that a load has yet to fill, and
  /// order its waves by other means than barriers.
  bool isStrict;
  /// Whether the kernel's descriptor has subnormals of f32, and of f16, taken for zero.
  bool flushesFloats, flushesHalves;
  std::vector<std::byte> lds;
  RaceDetector races{lds.size()};
  int64_t globalAccesses = 0;
  /// Those of the instruction that is running.
  Counts *counts = nullptr;

  /// Null outside the LDS, unless that is checked.
  std::byte *ldsAt(uint64_t address, size_t bytes) {
    return address + bytes <= lds.size() ? &lds[address] : outsideLds(address);
  }
  std::byte *outsideLds(uint64_t address) const;
};

/// Loads finish in order within each of the first two. Scalar loads may overtake each other.
enum class Queue : uint8_t { VectorMemory, Lds, ScalarMemory };

class Wave {
public:
  static constexpr int kVcc = 106, kM0 = 124, kExec = 126;
  /// RDNA 4 gives the workgroup's number in ttmp9.
  static constexpr int kGroupNumber = 117;
  static constexpr Operand kExecOperand{Operand::Scalar, kExec, 2};
  enum class State : uint8_t { Running, AtBarrier, Ended };

  Wave(Workgroup &group, int number) : group(group), number(number) {}

  Workgroup &group;
  /// Within its workgroup.
  int number;
  Trail trail;
  State state = State::Running;
  /// The address of the next instruction.
  uint64_t pc = 0;
  bool scc = false;
  std::array<uint32_t, 128> sgprs{};
  std::vector<Lanes<uint32_t>> vgprs;
  /// Each lane's private memory.
  std::vector<std::byte> scratch;

  uint64_t exec() const { return sgprs[kExec] | uint64_t{sgprs[kExec + 1]} << 32; }
  uint64_t vcc() const { return scalar({Operand::Scalar, kVcc, isRdna(group.isa) ? 1 : 2}); }
  /// A scalar operand or a constant. A real constant takes the float format of `bits`.
  uint64_t scalar(const Operand &operand, int bits = 32) const;
  void setScalar(const Operand &operand, uint64_t value);
  /// Register `part` of any operand, in each lane.
  Lanes<uint32_t> words(const Operand &operand, int part = 0, int bits = 32) const;
  void setWords(const Operand &operand, int part, const Lanes<uint32_t> &values, uint64_t lanes);

  /// Counts an access, whose `destination` may not be used until s_waitcnt has waited for it.
  void issue(Queue queue, const Operand &destination = {});
  void issueLdsStore();
  /// Refuses a barrier that other waves could pass before this one's stores have reached the LDS.
  void checkLdsStored() const;
  /// Leaves so many accesses of each kind in flight, or all of them for -1.
  void await(int memory, int lds, bool awaitsScalars);
  /// Refuses a register that the kernel's descriptor does not reserve.
  Lanes<uint32_t> &vgpr(int number) {
    if (number >= std::ssize(vgprs))
      refuseRegister(number);
    return vgprs[number];
  }
  /// The same for register `part` of a vector operand, which must not be in flight.
  const Lanes<uint32_t> &arrived(const Operand &operand, int part = 0) const {
    checkArrived(operand, part);
    return const_cast<Wave *>(this)->vgpr(operand.first + part);
  }

private:
  struct Arrival {
    Queue queue = Queue::VectorMemory;
    int64_t number = 0;
  };
  void checkArrived(const Operand &operand, int part) const {
    auto [queue, place] = arrivals.at(operand.slot(part));
    if (place > finished[static_cast<size_t>(queue)])
      refuseEarlyUse(operand, part);
  }
  [[noreturn]] static void refuseEarlyUse(const Operand &operand, int part);
  [[noreturn]] void refuseRegister(int number) const;

  std::array<Arrival, kSlots> arrivals;
  std::array<int64_t, 3> issued{}, finished{};
  int64_t lastLdsStore = 0;
};

inline uint32_t reversed(uint32_t word) { return llvm::reverseBits(word); }

} // namespace conv::sim
