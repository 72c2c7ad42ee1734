#include "Hazards.h"

#include "Counts.h"
#include "Wave.h"
#include "conv/Problem/Error.h"
#include "llvm/ADT/StringRef.h"

namespace conv::sim {
namespace {

RegisterSet registersOf(const Operand &operand) noexcept {
  RegisterSet set;
  if (operand.kind == Operand::Scalar || operand.kind == Operand::Vector)
    for (int part = 0; part < operand.count; ++part)
      set.set(operand.slot(part));
  return set;
}

const RegisterSet kScalars = registersOf({Operand::Scalar, 0, Wave::kM0});
const RegisterSet kVectors = registersOf({Operand::Vector, 0, 512});
const RegisterSet kAccumulators = registersOf({Operand::Vector, 256, 256});

bool isStoreToMemory(const Instruction &it) {
  return llvm::StringRef(it.name).contains("_store") || it.name.starts_with("ds_write");
}

bool isLaneAccess(const Instruction &it) {
  return it.name == "v_readlane_b32" || it.name == "v_writelane_b32";
}

/// Two instructions of a wave, in their order, with any number between them.
struct Pair {
  const Instruction &first, &then;

  bool wrote(const RegisterSet &set) const { return (first.writes & set).any(); }
  bool wrote(const Operand &operand) const { return wrote(registersOf(operand)); }
  bool passesScalar() const { return first.isVectorAlu() && wrote(then.reads & kScalars); }
  bool passesVector() const { return first.isVectorAlu() && wrote(then.reads & kVectors); }
  bool passesProduct() const { return first.kind == Class::Matrix && then.kind == Class::Matrix; }
  bool passesFactor() const { return wrote(then.operands.at(1)) || wrote(then.operands.at(2)); }

  bool overwritesWideStore() const {
    if (first.kind != Class::Memory || !isStoreToMemory(first) || !then.isVectorAlu())
      return false;
    bool isBuffer = first.name.starts_with("buffer");
    const Operand &data = first.operands.at(isBuffer ? 0 : 1);
    return data.count > 2 && (then.writes & registersOf(data)).any() &&
           !(isBuffer && first.operands.at(3).kind == Operand::Scalar);
  }
};

struct Rule {
  const char *what;
  /// For each `Isa`.
  std::array<int, 10> states;
  bool (*applies)(const Pair &);
};

// GFX8, GFX9, CDNA 1 to 4, and RDNA 2, 3, 3.5 and 4. The figures are those that LLVM 22 keeps to.
constexpr auto kRules = std::to_array<Rule>({
    {"vector memory reads a scalar register that the vector unit wrote",
     {5, 5, 5, 5, 5, 5},
     [](const Pair &p) { return p.then.kind == Class::Memory && p.passesScalar(); }},
    {"the vector unit wrote the number of its lane",
     {4, 4, 4, 4, 4, 4},
     [](const Pair &p) {
       return isLaneAccess(p.then) && p.first.isVectorAlu() && p.wrote(p.then.operands.at(2));
     }},
    {"the vector unit wrote its VCC",
     {4, 4, 4, 4, 4, 4},
     [](const Pair &p) {
       return p.then.name == "v_div_fmas_f32" && p.first.isVectorAlu() &&
              p.wrote(Operand{Operand::Scalar, Wave::kVcc});
     }},
    {"the vector unit reads a scalar register that it wrote",
     {0, 0, 0, 0, 2, 2},
     [](const Pair &p) { return p.then.isVectorAlu() && p.passesScalar(); }},
    {"DPP reads a register that the vector unit wrote",
     {2, 2, 2, 2, 2, 2},
     [](const Pair &p) {
       return !p.then.sourceLanes.empty() && p.first.isVectorAlu() &&
              p.wrote(p.then.operands.at(p.then.results));
     }},
    {"DPP follows the vector unit's write of EXEC",
     {5, 5, 5, 5, 5, 5},
     [](const Pair &p) {
       return !p.then.sourceLanes.empty() && p.first.isVectorAlu() && p.wrote(Wave::kExecOperand);
     }},
    {"it reads a lane that the vector unit wrote",
     {0, 0, 0, 0, 1, 1},
     [](const Pair &p) { return p.then.name.starts_with("v_read") && p.passesVector(); }},
    {"it swaps lanes that the vector unit wrote",
     {0, 0, 0, 0, 0, 2},
     [](const Pair &p) { return p.then.name.starts_with("v_permlane") && p.passesVector(); }},
    {"it overwrites the data of a wide store",
     {1, 1, 1, 1, 2, 2},
     [](const Pair &p) { return p.overwritesWideStore(); }},
    {"it reads a transcendental's result",
     {0, 0, 0, 0, 1, 1, 0, 6},
     [](const Pair &p) {
       return p.first.isTranscendental() && p.then.isVectorAlu() && !p.then.isTranscendental() &&
              p.passesVector();
     }},
    {"it reads a register of which SDWA wrote a part",
     {0, 0, 0, 0, 1, 1},
     [](const Pair &p) {
       return p.first.resultField.bits < 32 && p.then.isVectorAlu() && p.passesVector();
     }},
    {"another kind of instruction reads a dot product",
     {0, 0, 0, 3, 3, 3},
     [](const Pair &p) {
       return p.first.name.starts_with("v_dot") && p.then.name != p.first.name && p.passesVector();
     }},
    {"MFMA reads a vector register that the vector unit wrote",
     {0, 0, 2, 2, 2, 2},
     [](const Pair &p) {
       return p.then.kind == Class::Matrix && p.passesVector() && !p.wrote(kAccumulators);
     }},
    {"MFMA reads an accumulation register that the vector unit wrote",
     {0, 0, 1, 2, 2, 2},
     [](const Pair &p) { return p.then.kind == Class::Matrix && p.passesVector(); }},
    {"WMMA multiplies the result of another",
     {0, 0, 0, 0, 0, 0, 0, 1, 1, 1},
     [](const Pair &p) { return p.passesProduct() && p.passesFactor(); }},
    {"a direct read of the LDS follows the write of M0",
     {0, 1, 1},
     [](const Pair &p) {
       return std::ranges::count(p.then.operands, Operand::LdsDirect, &Operand::kind) > 0 &&
              p.first.kind == Class::Scalar && p.wrote(Operand{Operand::Scalar, Wave::kM0});
     }},
});

/// An MFMA's result takes a state for each pass of 4 clocks, and a few more. Only an MFMA that adds
/// to the very same sums need not wait. It is the latest MFMA to write a register that counts, so
/// `awaited` holds those of the registers read that none has written since.
int statesAfterMfma(const Pair &pair, const RegisterSet &awaited, Isa isa) {
  if (pair.first.kind != Class::Matrix || isRdna(isa) || !pair.wrote(awaited))
    return 0;
  int passes = matrixClocksOf(pair.first, isa) / 4;
  if (pair.passesProduct() && !pair.passesFactor()) {
    bool isSame = registersOf(pair.then.operands.at(3)) == pair.first.writes;
    return isSame ? 0 : isa == Isa::Cdna1 ? 2 : passes;
  }
  if (isa == Isa::Cdna1 || (isa >= Isa::Cdna3 && pair.first.name.ends_with("f32")))
    return passes + 2;
  return passes + (isa == Isa::Cdna4 ? 4 : 3);
}

/// RDNA counts only vector instructions, and a transcendental for half of its longest wait.
int statesOf(const Instruction &it, Isa isa) {
  constexpr int kEnough = 100;
  if (!isRdna(isa))
    return it.issueSlots();
  if (it.kind == Class::Memory || it.kind == Class::Lds ||
      it.text.find("depctr") != std::string::npos)
    return kEnough;
  return it.isTranscendental() ? 3 : it.isVectorAlu() || it.kind == Class::Matrix ? 1 : 0;
}

} // namespace

void noteRegisters(Instruction &it) {
  llvm::StringRef name = it.name;
  bool hasSecondResult = name.contains("_co_") || name.contains("64_") || name.contains("_scale");
  if (isStoreToMemory(it) || name.starts_with("s_cmp") || name.starts_with("s_bitcmp"))
    it.results = 0;
  else if (name.contains("_swap") ||
           (it.isVectorAlu() && hasSecondResult && it.operands.size() > 3))
    it.results = 2;
  for (size_t i = 0; i < it.operands.size(); ++i)
    (i < it.results ? it.writes : it.reads) |= registersOf(it.operands[i]);
  if (name.contains("_swap"))
    it.reads = it.writes;
  if (name.starts_with("v_cmpx"))
    it.writes |= registersOf(Wave::kExecOperand);
}

void Trail::check(const Instruction &it, Isa isa) const {
  constexpr int kLongestWait = 20;
  int passed = 0;
  RegisterSet awaited = it.reads;
  for (size_t back = 1; back <= std::min(length, latest.size()) && passed < kLongestWait; ++back) {
    Pair pair{*latest[(length - back) % latest.size()], it};
    auto demand = [&](int states, const char *what) {
      if (states > passed)
        refuse("it needs ", states, " wait states after '", pair.first.text, "', and has ", passed,
               ": ", what);
    };
    for (const Rule &rule : kRules)
      if (int states = rule.states.at(static_cast<size_t>(isa));
          states > passed && rule.applies(pair))
        demand(states, rule.what);
    demand(statesAfterMfma(pair, awaited, isa), "it reads an MFMA's result");
    if (pair.first.kind == Class::Matrix)
      awaited &= ~pair.first.writes;
    passed += statesOf(pair.first, isa);
  }
}

} // namespace conv::sim
