// RDNA 3 and 4. Most of their instructions are GFX9's under other names, and are read as those. A
// wave of 32 is one of 64 whose upper lanes are never enabled.
#include "Operands.h"
#include "llvm/ADT/StringExtras.h"

#include <regex>

using llvm::StringRef;

namespace conv::sim {

/// `text`, in which @ stands for the operands, as GFX9 would spell it.
static std::string respelledForm(std::string text) {
  using Rule = std::pair<std::regex, const char *>;
  static const auto kRules = std::to_array<Rule>({
      // These order memory, or tell the hardware of hazards, and change no value.
      {std::regex(
           R"(^(s_(delay_alu|wait_alu|clause|sendmsg|waitcnt_\w+|wait_storecnt|)"
           R"(inst_prefetch|set_inst_prefetch_distance)|buffer_gl._inv|global_(inv|wb))\b.*)"),
       "s_nop 0"},
      {std::regex("^s_barrier_wait.*"), "s_barrier"},
      {std::regex(R"(^s_load_b\d+)"), "s_load_dword"},
      {std::regex("^s_add_co_ci"), "s_addc"},
      {std::regex("^s_sub_co_ci"), "s_subb"},
      {std::regex("^v_add_co_ci"), "v_addc_co"},
      {std::regex(R"(^v_sub(rev)?_co_ci)"), "v_subb$1_co"},
      {std::regex(R"(^(s_\w+|v_mad)_co_)"), "$1_"},
      {std::regex("_(nc|num)_"), "_"},
      {std::regex("_not1_"), "n2_"},
      {std::regex("_2addr_stride64"), "2st64"},
      {std::regex("_2addr"), "2"},
      {std::regex(R"((_d16(_hi)?)(_[biu]\d+))"), "$3$1"},
      {std::regex(R"(^(v_cmpx_\w+))"), "$1 exec_lo,"},
      {std::regex("dot2acc"), "dot2c"},
      {std::regex("^v_dual_(cndmask.*)"), "v_$1, vcc_lo"},
      {std::regex("^v_dual_"), "v_"},
  });
  for (const auto &[pattern, replacement] : kRules)
    text = std::regex_replace(text, pattern, replacement);
  return text;
}

static std::string respelled(StringRef text) {
  // The rules take long, and a kernel has few mnemonics.
  static std::map<std::string, std::string> forms;
  auto [name, operands] = text.split(' ');
  auto [entry, isNew] = forms.try_emplace(name.str());
  if (isNew)
    entry->second = respelledForm(entry->first + " @");
  std::string form = entry->second;
  size_t place = form.find('@');
  return place == std::string::npos ? form : form.replace(place, 1, operands);
}

/// Both halves read their sources before either writes.
static Instruction dual(Instruction first, const Instruction &second) {
  Instruction both = first;
  both.reads |= second.reads;
  both.writes |= second.writes;
  both.run = [first = std::move(first), second](Wave &wave, const Instruction &) {
    Lanes<uint32_t> &written = wave.vgpr(first.operands[0].first), kept = written;
    first.run(wave, first);
    std::swap(written, kept);
    second.run(wave, second);
    written = kept;
  };
  return both;
}

/// RDNA 4 counts loads from memory, from the LDS and into scalar registers apart.
static Instruction waitFor(StringRef counters, int count) {
  constexpr int kCounterMask = 63;
  int memory = counters == "loadcnt" ? count : counters == "loadcnt_dscnt" ? count >> 8 : -1;
  int lds = counters.ends_with("dscnt") ? count & kCounterMask : -1;
  bool scalars = counters == "kmcnt" && count == 0;
  return {.run = [=](Wave &wave, const Instruction &) { wave.await(memory, lds, scalars); }};
}

/// RDNA 4's scalar arithmetic on floats is the vector unit's, here in lane 0 of a spare register.
static Instruction onScalars(const std::string &vectorText) {
  Instruction vector = parseInstruction(vectorText, false), scalar = vector;
  scalar.kind = Class::Scalar;
  scalar.run = [vector](Wave &wave, const Instruction &) {
    Instruction spared = vector;
    spared.operands[0] = {Operand::Vector, static_cast<int>(wave.vgprs.size())};
    wave.vgprs.emplace_back();
    uint32_t exec = std::exchange(wave.sgprs[Wave::kExec], 1);
    spared.run(wave, spared);
    wave.sgprs[Wave::kExec] = exec;
    wave.setScalar(vector.operands[0], wave.vgprs.back()[0]);
    wave.vgprs.pop_back();
  };
  return scalar;
}

/// Likewise, but the result is SCC.
static Instruction comparingScalars(const std::string &textIntoVcc) {
  Instruction vector = parseInstruction(textIntoVcc, false), scalar = vector;
  scalar.kind = Class::Scalar;
  scalar.writes.reset();
  scalar.run = [vector](Wave &wave, const Instruction &) {
    auto kept = wave.sgprs;
    wave.sgprs[Wave::kExec] = 1;
    vector.run(wave, vector);
    wave.scc = (wave.vcc() & 1) != 0;
    wave.sgprs = kept;
  };
  return scalar;
}

static Instruction parseOne(StringRef original) {
  std::string text = respelled(original.trim());
  auto [name, operands] = StringRef(text).split(' ');
  if (int count = 0; name.consume_front("s_wait_") && !operands.getAsInteger(0, count))
    return waitFor(name, count);
  bool isFloat = name.contains("_f32") || name.contains("_f16");
  if (isFloat && name.consume_front("s_cmp_"))
    return comparingScalars(("v_cmp_" + name + " vcc_lo, " + operands).str());
  if (isFloat && (name.consume_front("s_") || name.consume_front("v_s_")))
    return onScalars(("v_" + name + " " + operands).str());
  return parseInstruction(text, false);
}

Instruction parseRdnaInstruction(const std::string &text) {
  auto [first, second] = StringRef(text).split("::");
  Instruction it = second.empty() ? parseOne(first) : dual(parseOne(first), parseOne(second));
  it.text = StringRef(text).trim();
  return it;
}

} // namespace conv::sim
