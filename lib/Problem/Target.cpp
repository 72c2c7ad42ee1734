#include "conv/Problem/Target.h"

#include "conv/Problem/Error.h"
#include "conv/Problem/Processors.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <unistd.h>
#include <vector>

namespace conv {

Target Target::ofProcessor(std::string_view name, std::vector<std::string> features,
                           int64_t threads) {
  auto has = [&](std::string_view feature) { return std::ranges::count(features, feature) > 0; };
  int64_t lanes = has("avx512f") ? 16 : has("avx2") ? 8 : 4;
  return {.name = std::string(name),
          .computeUnits = threads,
          .maxAllocation = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
          .lanes = lanes,
          .features = std::move(features),
          .clocksPerUs = 3000,
          .fmaPerClock = 2.0 * lanes,
          .memoryBytesPerUs = 25e3 * std::min<int64_t>(threads, 6),
          .launchUs = 1};
}

static Target hostProcessor(std::string_view name) {
  std::vector<std::string> features;
  if (name != "cpu" || (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")))
    features = {"avx2", "fma", "f16c", "bmi2"};
  if (name == "cpu" && __builtin_cpu_supports("avx512bw"))
    features.insert(features.end(), {"avx512f", "avx512bw", "avx512dq", "avx512vl"});
  if (name == "cpu" && __builtin_cpu_supports("avx512vnni"))
    features.emplace_back("avx512vnni");
  if (name == "cpu" && __builtin_cpu_supports("avx512bf16"))
    features.emplace_back("avx512bf16");
  return Target::ofProcessor(name, features, threadCount());
}

static int generationOf(const Chip &chip) {
  return chip.family.vendor == Vendor::Nvidia ? std::stoi(std::string(chip.name.substr(3))) : 0;
}

static Target describeCard(std::string_view name, const Chip &chip) {
  constexpr int kFirstPtxWithFamilies = 88;
  return {.name = std::string(name),
          .vendor = chip.family.vendor,
          .family = &chip.family,
          .generation = generationOf(chip),
          .ptxVersion = std::max(chip.ptxVersion, name.ends_with('f') ? kFirstPtxWithFamilies : 0),
          .computeUnits = chip.units,
          .maxAllocation = chip.memoryGiB << 30,
          .clocksPerUs = chip.megahertz,
          .fmaPerClock = chip.family.fmaPerClock,
          .memoryBytesPerUs = chip.gigabytesPerSecond * 1e3,
          .launchUs = chip.family.overlapsLaunches ? 0.8 : 2.0};
}

static std::string_view withoutAmdFeatures(std::string_view name) {
  for (std::string_view feature : {":xnack+", ":xnack-", ":sramecc+", ":sramecc-"})
    if (name.ends_with(feature))
      name.remove_suffix(feature.size());
  return name;
}

static bool isCalled(const Chip &chip, std::string_view name) {
  if (chip.family.vendor == Vendor::Amd)
    return withoutAmdFeatures(name) == chip.name;
  if (name.find_first_of(chip.suffixes, chip.name.size()) == chip.name.size() &&
      name.size() == chip.name.size() + 1)
    name.remove_suffix(1);
  return name == chip.name;
}

Target Target::parse(std::string_view name) {
  if (name == "cpu" || name == "cpu:avx2")
    return hostProcessor(name);
  for (const Chip &chip : allChips())
    if (isCalled(chip, name))
      return describeCard(name, chip);
  std::vector<std::string_view> names(allChips().size());
  std::ranges::transform(allChips(), names.begin(), &Chip::name);
  refuse("unknown target '", name, "'; the targets are cpu, cpu:avx2, ", join(names, ", "));
}

Target Target::newestFor(int generation) {
  for (const Chip &chip : std::views::reverse(allChips()))
    if (Target target = describeCard(chip.name, chip); target.runsOn(generation))
      return target;
  refuse("the card is sm_", generation, ", but the oldest supported is ", allChips().front().name);
}

/// PTX runs on every later card, unless it is for one chip ('a') or for one family ('f').
bool Target::runsOn(int cardGeneration) const {
  return vendor == Vendor::Nvidia && generation <= cardGeneration &&
         (!name.ends_with('a') || generation == cardGeneration) &&
         (!name.ends_with('f') || generation / 10 == cardGeneration / 10);
}

const RatedInstruction *Target::matrixInstructionFor(ElementType type) const {
  if (family)
    for (const RatedInstruction &rated : family->instructions)
      if (!rated.name.empty())
        if (const MatrixInstruction &it = matrixInstructionNamed(rated.name);
            it.type == type && it.engine != Engine::Dot)
          return &rated;
  return nullptr;
}

void Target::describeDevice(int64_t units, int64_t allocation) {
  constexpr int64_t kMostUnits = 1 << 16;
  if (units < 0 || units > kMostUnits)
    refuse("compute-units is ", units, ", but must be from 1 to ", kMostUnits);
  if (allocation < 0)
    refuse("max-alloc is ", allocation, ", but must be positive");
  computeUnits = units > 0 ? units : computeUnits;
  maxAllocation = allocation > 0 ? allocation : maxAllocation;
}

void Target::setKernelPath(const std::string &folder) {
  if (std::error_code ignored; !folder.empty() && !std::filesystem::is_directory(folder, ignored))
    refuse("kernel-path is '", folder, "', which is not a folder");
  kernelPath = folder.empty() ? "" : std::filesystem::absolute(folder);
}

int64_t Target::codeObjectVersion() const {
  switch (switches.number(Switch::MetadataEnforce)) {
  case 1:
    return 2;
  case 2:
    return switches.isOn(Switch::MetadataPreferOlder) ? 2 : 3;
  case 3:
    return 3;
  default:
    return detectedCodeObject;
  }
}

} // namespace conv
