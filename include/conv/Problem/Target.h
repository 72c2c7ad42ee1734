// The machine that code is made for, which need not be present.
#pragma once

#include "conv/Problem/Math.h"
#include "conv/Problem/Switches.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace conv {

enum class Vendor : uint8_t { Cpu, Nvidia, Amd };

struct Target {
  std::string name;
  Vendor vendor = Vendor::Cpu;
  /// NVIDIA's compute capability: 80 for sm_80.
  int generation = 0;
  /// Multiprocessors, or the CPU's threads.
  int64_t computeUnits = 1;
  /// The largest buffer that can be allocated, which bounds the workspace.
  int64_t maxAllocation = 0;
  /// The f32 lanes of one vector register: 1 on a GPU, whose threads are its lanes.
  int64_t lanes = 1;
  /// The CPU's instruction set extensions that code may use, by LLVM's names.
  std::vector<std::string> features;

  /// Nominal rates for the cost model. Multiply-adds are per unit and clock.
  double clocksPerUs = 0;
  double fmaPerClock = 0;
  double matrixFmaPerClock = 0;
  double memoryBytesPerUs = 0;
  double launchUs = 0;

  /// The MIOPEN_* variables that are in force.
  Switches switches;
  /// A folder of assembly kernels to use instead of ours, or nothing.
  std::string kernelPath;
  /// The version of AMD code objects that the driver takes, unless a switch overrides it.
  int64_t detectedCodeObject = 3;

  /// Reads "cpu", "sm_90a", "gfx906:xnack+" and their like. The figures are those of the host's
  /// processor, or of a typical card.
  static Target parse(std::string_view name);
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
  bool hasWgmma() const { return name == "sm_90a"; }
  /// Whether a kernel may start while the one before it ends, and wait before its first access.
  bool overlapsLaunches() const { return generation >= 90; }
};

} // namespace conv
