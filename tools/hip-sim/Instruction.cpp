#include "Instruction.h"

#include "Hazards.h"
#include "Wave.h"
#include "conv/Problem/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using llvm::StringRef;

namespace conv::sim {

static int64_t numberOf(StringRef text) {
  int64_t value = 0;
  if (uint64_t bits = 0; !text.getAsInteger(0, bits))
    return static_cast<int64_t>(bits);
  if (text.getAsInteger(0, value))
    refuse("the simulator does not know '", text.str(), "'");
  return value;
}

static std::vector<int> listOf(StringRef text) {
  std::vector<int> numbers;
  for (StringRef item : llvm::split(text.trim("[]"), ','))
    numbers.push_back(static_cast<int>(numberOf(item)));
  return numbers;
}

static Operand parsePlainOperand(StringRef text) {
  static const std::map<StringRef, Operand> kNamed{{"off", {Operand::Off}},
                                                   {"null", {Operand::Off, 0, 0}},
                                                   {"ttmp9", {Operand::Scalar, Wave::kGroupNumber}},
                                                   {"src_lds_direct", {Operand::LdsDirect}},
                                                   {"src_scc", {Operand::Scc}},
                                                   {"flat_scratch_lo", {Operand::Scalar, 102}},
                                                   {"flat_scratch_hi", {Operand::Scalar, 103}},
                                                   {"vcc", {Operand::Scalar, 106, 2}},
                                                   {"vcc_lo", {Operand::Scalar, 106}},
                                                   {"vcc_hi", {Operand::Scalar, 107}},
                                                   {"m0", {Operand::Scalar, 124}},
                                                   {"exec", {Operand::Scalar, 126, 2}},
                                                   {"exec_lo", {Operand::Scalar, 126}},
                                                   {"exec_hi", {Operand::Scalar, 127}}};
  if (kNamed.contains(text))
    return kNamed.at(text);
  if (double real = 0; text.contains('.') && llvm::to_float(text, real))
    return {.kind = Operand::Real, .real = real};
  if (!StringRef("sva").contains(text.front()))
    return {.kind = Operand::Integer, .integer = numberOf(text)};
  auto [low, high] = text.drop_front().trim("[]").split(':');
  auto first = static_cast<int>(numberOf(low));
  return {text.front() == 's' ? Operand::Scalar : Operand::Vector,
          first + (text.front() == 'a' ? 256 : 0),
          high.empty() ? 1 : static_cast<int>(numberOf(high)) - first + 1};
}

static Operand parseOperand(StringRef text) {
  bool extendsSign = text.consume_front("sext(");
  bool negates = text.consume_front("neg(") ||
                 (text.size() > 1 && !llvm::isDigit(text[1]) && text.consume_front("-"));
  bool takesMagnitude = text.consume_front("|");
  text.consume_front("lit(");
  text = text.rtrim(")|");
  bool isHighHalf = text.consume_back(".h");
  text.consume_back(".l");
  Operand operand = parsePlainOperand(text);
  operand.isHighHalf = isHighHalf;
  operand.negates = negates;
  operand.takesMagnitude = takesMagnitude;
  operand.extendsSign = extendsSign;
  return operand;
}

/// The lane that `lane` reads under a DPP control, or -1. Nothing if `name` is no such control.
static std::optional<int> sourceLane(StringRef name, StringRef value, int lane) {
  int row = lane & ~15, place = lane & 15;
  if (name == "quad_perm")
    return (lane & ~3) + listOf(value).at(lane & 3);
  if (name == "row_mirror")
    return lane ^ 15;
  if (name == "row_half_mirror")
    return lane ^ 7;
  if (name == "row_xmask")
    return lane ^ numberOf(value);
  if (name == "row_ror")
    return row + ((place - numberOf(value)) & 15);
  if (name != "row_shl" && name != "row_shr")
    return std::nullopt;
  place += static_cast<int>(name == "row_shl" ? numberOf(value) : -numberOf(value));
  return place >= 0 && place < 16 ? row + place : -1;
}

static bool readDppModifier(Instruction &it, StringRef name, StringRef value) {
  if (name == "bound_ctrl") {
    it.readsZeroOutOfBounds = true;
    return true;
  }
  for (int lane = 0; lane < 64; ++lane) {
    if (name == "row_mask" || name == "bank_mask") {
      int bit = name == "row_mask" ? lane / 16 : lane / 4 % 4;
      it.writtenLanes &= ~(static_cast<uint64_t>(~numberOf(value) >> bit & 1) << lane);
    } else if (std::optional<int> source = sourceLane(name, value, lane)) {
      it.sourceLanes.push_back(*source);
    } else {
      return false;
    }
  }
  return true;
}

static Field fieldOf(StringRef value) {
  int bits = value.starts_with("BYTE") ? 8 : 16;
  return value == "DWORD" ? Field() : Field{bits * (value.back() - '0'), bits};
}

static unsigned bitsOf(StringRef value) {
  unsigned bits = 0;
  for (auto [place, bit] : llvm::enumerate(listOf(value)))
    bits |= bit << place;
  return bits;
}

static void readModifier(Instruction &it, StringRef word) {
  using Read = void (*)(Instruction &, StringRef);
  auto [name, value] = word.rtrim(')').split(word.contains('(') ? '(' : ':');
  Read read =
      llvm::StringSwitch<Read>(name)
          .Cases({"offset", "offset0"}, [](auto &it, auto text) { it.offset = numberOf(text); })
          .Case("offset1", [](auto &it, auto text) { it.secondOffset = numberOf(text); })
          .Case("vmcnt", [](auto &it, auto text) { it.vmcnt = numberOf(text); })
          .Case("lgkmcnt", [](auto &it, auto text) { it.lgkmcnt = numberOf(text); })
          .Case("bitop3", [](auto &it, auto text) { it.truthTable = numberOf(text); })
          .Case("clamp", [](auto &it, auto) { it.clamps = true; })
          .Case("mul", [](auto &it, auto text) { it.outputScale = numberOf(text); })
          .Case("div", [](auto &it, auto text) { it.outputScale = 1.0F / numberOf(text); })
          .Case("op_sel", [](auto &it, auto text) { it.opSel = bitsOf(text); })
          .Case("op_sel_hi", [](auto &it, auto text) { it.opSelHigh = bitsOf(text); })
          .Case("neg_lo", [](auto &it, auto text) { it.negLow = bitsOf(text); })
          .Case("neg_hi", [](auto &it, auto text) { it.negHigh = bitsOf(text); })
          .Case("src0_sel", [](auto &it, auto text) { it.sourceFields[0] = fieldOf(text); })
          .Case("src1_sel", [](auto &it, auto text) { it.sourceFields[1] = fieldOf(text); })
          .Case("dst_sel", [](auto &it, auto text) { it.resultField = fieldOf(text); })
          .Case("dst_unused",
                [](auto &it, auto text) {
                  it.preservesRest = text == "UNUSED_PRESERVE";
                  it.extendsResult = text == "UNUSED_SEXT";
                })
          // Caches are not simulated, and an operand shows whether there is an offset.
          .Cases({"expcnt", "offen", "glc", "slc", "sc0", "sc1", "nt", "dlc", "nv", "scope", "th"},
                 [](auto &, auto) {})
          .Default(nullptr);
  if (read)
    read(it, value);
  else if (!readDppModifier(it, name, value))
    refuse("the simulator does not know '", word.str(), "'");
}

static Class classOf(StringRef name) {
  auto startsWith = [&](std::initializer_list<StringRef> stems) {
    return llvm::any_of(stems, [&](StringRef stem) { return name.starts_with(stem); });
  };
  if (!name.consume_front("v_"))
    return startsWith({"s_"}) ? Class::Scalar : startsWith({"ds_"}) ? Class::Lds : Class::Memory;
  if (startsWith({"mfma", "wmma"}))
    return Class::Matrix;
  name.consume_front("pk_");
  if (!name.ends_with("_f32") && !name.ends_with("_f16"))
    return Class::Vector;
  if (startsWith({"mac", "mad", "fma", "dot"}))
    return Class::MultiplyAdd;
  return startsWith({"mul"}) ? Class::Multiply : Class::Vector;
}

bool Instruction::isTranscendental() const {
  return llvm::any_of(std::array{"v_rcp_", "v_rsq_", "v_sqrt_", "v_exp_", "v_log_"},
                      [&](const char *stem) { return name.starts_with(stem); });
}

Instruction parseInstruction(const std::string &text, bool isGfx8) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  Instruction it{.text = llvm::join(words, " ")};
  StringRef name = words.front();
  for (StringRef suffix : {"_e32", "_e64", "_dpp", "_sdwa"})
    name.consume_back(suffix);
  it.name = name;
  it.kind = classOf(name);
  it.opSelHigh = name.starts_with("v_pk_") || name.starts_with("v_dot") ? 7 : 0;
  bool expectsOperand = name != "s_waitcnt";
  for (StringRef word : llvm::drop_begin(words)) {
    if (!expectsOperand) {
      readModifier(it, word);
      it.isPlain = false;
      continue;
    }
    expectsOperand = word.consume_back(",");
    const Operand &operand = it.operands.emplace_back(parseOperand(word));
    it.isPlain &= !operand.negates && !operand.takesMagnitude && !operand.isHighHalf;
  }

  if (isGfx8 && (name.starts_with("v_add") || name.starts_with("v_sub")) && name.ends_with("_u32"))
    it.name.insert(it.name.size() - 4, "_co");
  // These add to their destination.
  if (name.starts_with("v_mac_") || name.contains("_fmac_") || name.starts_with("v_dot2c") ||
      name.starts_with("v_dot4c"))
    it.operands.push_back(it.operands.front());
  noteRegisters(it);
  for (auto find : {findScalar, findVector, findLanewise, findExchange, findProduct, findMemory})
    if (it.run = find(it); it.run)
      return it;
  refuse("the simulator does not know this instruction");
}

} // namespace conv::sim
