// Starting waves as the hardware does, and taking turns among those of a workgroup.
#include "Module.h"
#include "conv/Problem/Error.h"
#include "llvm/ADT/ScopeExit.h"

#include <utility>

namespace conv::sim {

using namespace llvm::amdhsa;

/// What registers and memory hold before a kernel writes them: a NaN, and no valid address.
constexpr uint32_t kUnset = 0xffffffff;

namespace {
struct Launch {
  const Function &function;
  const Dispatch &dispatch;
  std::span<std::byte> arguments;
  const kernel_descriptor_t &descriptor = function.descriptor;
  Isa isa = function.module->isa;
  unsigned waveSize = function.module->target.family->waveSize;
  unsigned threads = dispatch.threads[0] * dispatch.threads[1] * dispatch.threads[2];

  void setScalarRegisters(Wave &wave, const std::array<unsigned, 3> &group) const {
    wave.sgprs.fill(kUnset);
    size_t next = 0;
    auto give = [&](uint32_t isWanted, std::initializer_list<uint32_t> words) {
      for (uint32_t word : words)
        if (isWanted != 0)
          wave.sgprs.at(next++) = word;
    };
    uint32_t wanted = descriptor.kernel_code_properties, resources = descriptor.compute_pgm_rsrc2;
    auto address = reinterpret_cast<uintptr_t>(arguments.data());
    give(wanted & KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER, {0, 0, 0, kUnset});
    give(wanted & KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_PTR, {kUnset, kUnset});
    give(wanted & KERNEL_CODE_PROPERTY_ENABLE_SGPR_QUEUE_PTR, {kUnset, kUnset});
    give(wanted & KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR,
         {static_cast<uint32_t>(address), static_cast<uint32_t>(address >> 32)});
    next = AMDHSA_BITS_GET(resources, COMPUTE_PGM_RSRC2_GFX6_GFX120_USER_SGPR_COUNT);
    if (isa == Isa::Rdna4) {
      wave.sgprs[Wave::kGroupNumber] = group[0];
      return;
    }
    for (size_t axis = 0; axis < 3; ++axis)
      give(resources & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X << axis, {group.at(axis)});
    give(resources & COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT, {0});
  }

  void setVectorRegisters(Wave &wave, unsigned firstThread) const {
    uint32_t blocks = AMDHSA_BITS_GET(descriptor.compute_pgm_rsrc1,
                                      COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT);
    Lanes<uint32_t> unset;
    unset.fill(kUnset);
    wave.vgprs.assign((hasAccumulators(isa) ? 256 : 0) +
                          std::min((blocks + 1) * (isa >= Isa::Cdna2 ? 8 : 4), 256U),
                      unset);
    uint32_t lastAxis =
        AMDHSA_BITS_GET(descriptor.compute_pgm_rsrc2, COMPUTE_PGM_RSRC2_ENABLE_VGPR_WORKITEM_ID);
    unsigned lanes = std::min<unsigned>(threads - firstThread, waveSize);
    for (unsigned lane = 0; lane < lanes; ++lane)
      for (unsigned axis = 0, rest = firstThread + lane; axis <= lastAxis; ++axis) {
        uint32_t id = rest % dispatch.threads.at(axis);
        rest /= dispatch.threads.at(axis);
        if (packsThreadIds(isa) && axis > 0)
          wave.vgprs[0][lane] |= id << 10 * axis;
        else
          wave.vgprs[axis][lane] = id;
      }
    wave.setScalar(Wave::kExecOperand, ~uint64_t{0} >> (kLanes - lanes));
  }

  /// Waves may wait for each other by spinning on the LDS, so a turn is short.
  int64_t takeTurn(Wave &wave) const {
    constexpr int64_t kTurn = 256;
    int64_t count = 0;
    for (; count < kTurn && wave.state == Wave::State::Running; ++count) {
      uint64_t pc = wave.pc;
      const Instruction *it = nullptr;
      try {
        Site &site = function.module->siteAt(pc);
        it = &site.instruction;
        wave.trail.extend(*it, site.checkedPaths, isa);
        wave.pc += it->bytes;
        ++site.runs;
        wave.group.counts = &site.counts;
        it->run(wave, *it);
      } catch (const Error &error) {
        refuse(function.name, "+", pc - function.entry, it ? " (" + it->text + ")" : "", ": ",
               error.what());
      }
    }
    return count;
  }

  void runGroup(AddressSpace &memory, const std::array<unsigned, 3> &number) const {
    constexpr int64_t kLongestSilence = 1 << 23, kLongestRun = int64_t{1} << 32;
    uint32_t modes = descriptor.compute_pgm_rsrc1;
    Workgroup group{memory,
                    isa,
                    dispatch.isStrict,
                    (modes & COMPUTE_PGM_RSRC1_FLOAT_DENORM_MODE_32) == 0,
                    (modes & COMPUTE_PGM_RSRC1_FLOAT_DENORM_MODE_16_64) == 0,
                    std::vector(descriptor.group_segment_fixed_size + dispatch.dynamicLdsBytes,
                                std::byte{0xff})};
    std::vector<Wave> waves;
    waves.reserve(llvm::divideCeil(threads, waveSize));
    for (unsigned first = 0; first < threads; first += waveSize) {
      Wave &wave = waves.emplace_back(group, first / waveSize);
      wave.pc = function.entry;
      wave.scratch.resize(kLanes * descriptor.private_segment_fixed_size);
      setScalarRegisters(wave, number);
      setVectorRegisters(wave, first);
    }
    auto anyIs = [&](Wave::State state) {
      return std::ranges::count(waves, state, &Wave::state) > 0;
    };
    for (int64_t all = 0, silent = 0; anyIs(Wave::State::Running);) {
      for (Wave &wave : waves) {
        int64_t count = takeTurn(wave);
        all += count;
        silent = std::exchange(group.globalAccesses, 0) > 0 ? 0 : silent + count;
      }
      if (silent > kLongestSilence || all > kLongestRun)
        refuse(function.name, " hangs: a workgroup has run ", all, " instructions, the last ",
               silent, " without a global access");
      if (anyIs(Wave::State::Running))
        continue;
      group.races.passBarrier();
      for (Wave &wave : waves)
        if (wave.state == Wave::State::AtBarrier)
          wave.state = Wave::State::Running;
    }
  }
};
} // namespace

void run(const Function &function, const Dispatch &dispatch, AddressSpace &memory) {
  constexpr size_t kSegmentAlignment = 16;
  size_t ldsBytes = function.module->target.family->sharedBytes;
  if (dispatch.arguments.size() < function.argumentBytes)
    refuse(function.name, " takes ", function.argumentBytes, " bytes of arguments, not ",
           dispatch.arguments.size());
  // Hidden arguments are offsets and pointers that a plain launch leaves zero.
  std::vector<std::byte> arguments(
      llvm::alignTo(std::max(function.segmentBytes, function.argumentBytes), kSegmentAlignment));
  std::ranges::copy(dispatch.arguments.first(function.argumentBytes), arguments.begin());
  Launch launch{function, dispatch, arguments};
  if (launch.threads == 0 || launch.threads > function.mostThreads)
    refuse(function.name, " takes workgroups of up to ", function.mostThreads, ", not ",
           launch.threads);
  if (function.descriptor.group_segment_fixed_size + dispatch.dynamicLdsBytes > ldsBytes)
    refuse(function.name, " asks for more than ", ldsBytes, " bytes of LDS");
  if (std::ranges::count(dispatch.groups, 0) > 0)
    refuse(function.name, " is launched with no workgroups");

  memory.add(arguments);
  auto forget = llvm::scope_exit([&] { memory.remove(arguments.data()); });
  for (unsigned z = 0; z < dispatch.groups[2]; ++z)
    for (unsigned y = 0; y < dispatch.groups[1]; ++y)
      for (unsigned x = 0; x < dispatch.groups[0]; ++x)
        launch.runGroup(memory, {x, y, z});
}

} // namespace conv::sim
