// The machine that code is made for, which need not be present.
#pragma once

#include "conv/Problem/Chip.h"
#include "conv/Problem/Math.h"
#include "conv/Problem/Switches.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace conv {

struct Rates;

constexpr std::string_view kSimulated = "simulated";

struct Target {
  std::string name;
  Vendor vendor = Vendor::Cpu;
  /// Null on the CPU.
  const ChipFamily *family = nullptr;
  /// NVIDIA's compute capability, 80 for sm_80, and the version of its PTX.
  int generation = 0, ptxVersion = 0;
  /// Multiprocessors, or the CPU's threads.
  int64_t computeUnits = 1;
  /// The largest buffer that can be allocated, which bounds the workspace.
  int64_t maxAllocation = 0;
  /// The f32 lanes of one vector register: 1 on a GPU, whose threads are its lanes.
  int64_t lanes = 1;
  /// The CPU's instruction set extensions that code may use, by LLVM's names. The simulator's card
  /// has `kSimulated` here, which keeps its times apart from a real card's wherever they are
  /// stored.
  std::vector<std::string> features;

  /// Nominal rates for the cost model. Multiply-adds are per unit and clock.
  double clocksPerUs = 0;
  double fmaPerClock = 0;
  double memoryBytesPerUs = 0;
  double launchUs = 0;
  /// What a fit tries in the place of the family's own rates, or null.
  const Rates *rates = nullptr;

  /// The MIOPEN_* variables that are in force.
  Switches switches;
  /// A folder of assembly kernels to use instead of ours, or nothing.
  std::string kernelPath;
  /// The version of AMD code objects that the driver takes, unless a switch overrides it.
  int64_t detectedCodeObject = 3;

  /// Reads "cpu", "sm_90a", "gfx906:xnack+" and their like. The figures are those of the host's
  /// processor, or of a typical card.
  static Target parse(std::string_view name);
  /// A CPU that need not be the host's.
  static Target ofProcessor(std::string_view name, std::vector<std::string> features,
                            int64_t threads);
  /// The best target that an NVIDIA card of this generation runs.
  static Target newestFor(int generation);

  /// Replaces the typical figures by a particular device's. A zero keeps the typical one.
  void describeDevice(int64_t units, int64_t allocation);

  /// Refuses what is not a folder.
  void setKernelPath(const std::string &folder);

  /// The name without its features: "gfx906".
  std::string_view chip() const { return std::string_view(name).substr(0, name.find(':')); }
  bool hasXnack() const { return name.find(":xnack+") != std::string::npos; }
  int64_t codeObjectVersion() const;

  bool isGpu() const { return vendor != Vendor::Cpu; }
  bool isAmd() const { return vendor == Vendor::Amd; }
  bool isSimulated() const { return !features.empty() && features.back() == kSimulated; }
  bool hasWgmma() const { return family && family->hasWgmma; }
  bool overlapsLaunches() const { return family && family->overlapsLaunches; }
  /// The chip's matrix instruction for operands of `type`, or null.
  const RatedInstruction *matrixInstructionFor(ElementType type) const;
  /// Whether an NVIDIA card of that generation runs code for this target.
  bool runsOn(int cardGeneration) const;
};

} // namespace conv
