// An instruction, read from the text that LLVM's disassembler prints. The text names each modifier
// and shows each implicit operand, where LLVM's own operand lists differ from form to form.
#pragma once

#include "Design.h"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace conv::sim {

constexpr int kLanes = 64;
template <class T> using Lanes = std::array<T, kLanes>;

template <class Visit> void forEachLane(uint64_t lanes, const Visit &visit) {
  for (; lanes != 0; lanes &= lanes - 1)
    visit(std::countr_zero(lanes));
}

/// The scalar registers, and then the vector registers.
constexpr size_t kScalarSlots = 128, kSlots = kScalarSlots + 512;
using RegisterSet = std::bitset<kSlots>;

struct Operand {
  enum Kind : uint8_t { Off, Scalar, Vector, Integer, Real, LdsDirect, Scc };
  Kind kind = Off;
  /// Registers. The accumulation registers follow the 256 vector registers.
  int first = 0, count = 1;
  int64_t integer = 0;
  double real = 0;
  bool negates = false, takesMagnitude = false, extendsSign = false;
  /// RDNA names the halves of a register: v1.l and v1.h.
  bool isHighHalf = false;

  size_t slot(int part) const { return first + part + (kind == Vector ? kScalarSlots : 0); }
};

/// A part of a register, as SDWA selects it.
struct Field {
  int shift = 0, bits = 32;
};

enum class Class : uint8_t { Scalar, Vector, Multiply, MultiplyAdd, Matrix, Lds, Memory };
inline constexpr std::array kClassNames{"scalar", "vector", "multiply", "multiply_add",
                                        "matrix", "lds",    "memory"};

class Wave;
struct Instruction;
using Semantics = std::function<void(Wave &, const Instruction &)>;

struct Instruction {
  // A long kernel outgrows the host's caches, so what every run reads lies together.
  Semantics run;
  std::vector<Operand> operands;
  int bytes = 0;
  /// Whether no modifier acts on a source or on the result.
  bool isPlain = true;
  Class kind = Class::Scalar;

  /// Without the suffix of its encoding, and as GFX9 spells it.
  std::string name;
  std::string text;
  /// So many of the operands, from the first on, are written.
  size_t results = 1;
  RegisterSet reads, writes;

  int64_t offset = 0, secondOffset = 0;
  /// -1 for a counter that s_waitcnt does not wait for.
  int vmcnt = -1, lgkmcnt = -1;
  unsigned truthTable = 0;
  bool clamps = false;
  float outputScale = 1;
  /// A bit for each source. In `opSel` the destination's follows.
  unsigned opSel = 0, opSelHigh = 0, negLow = 0, negHigh = 0;
  /// SDWA.
  std::array<Field, 2> sourceFields;
  Field resultField;
  bool preservesRest = false, extendsResult = false;
  /// DPP: the lane that each lane reads, or -1. Empty without DPP.
  std::vector<int> sourceLanes;
  uint64_t writtenLanes = ~uint64_t{0};
  bool readsZeroOutOfBounds = false;

  /// Matrix instructions aside.
  bool isVectorAlu() const { return kind >= Class::Vector && kind <= Class::MultiplyAdd; }
  bool isTranscendental() const;
  int issueSlots() const { return name == "s_nop" ? 1 + operands.at(0).integer : 1; }
};

/// Refuses an instruction, an operand or a modifier that the simulator does not know.
Instruction parseInstruction(const std::string &text, bool isGfx8);
Instruction parseRdnaInstruction(const std::string &text);

/// Each gives the semantics of the instructions that it knows, and else nothing.
Semantics findScalar(const Instruction &it);
Semantics findVector(const Instruction &it);
Semantics findLanewise(const Instruction &it);
Semantics findExchange(const Instruction &it);
Semantics findProduct(const Instruction &it);
Semantics findMemory(const Instruction &it);

} // namespace conv::sim
