#include "conv/Problem/Target.h"

#include "conv/Problem/Error.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>
#include <sched.h>
#include <unistd.h>
#include <vector>

namespace conv {
namespace {

struct Card {
  std::string_view name;
  int generation;
  int64_t units;
  int64_t memoryGiB;
  double megahertz;
  double fmaPerClock;
  double matrixFmaPerClock;
  double gigabytesPerSecond;
};

constexpr std::array<Card, 9> kCards{
    Card{"sm_70", 70, 80, 16, 1400, 64, 0, 800},
    Card{"sm_75", 75, 40, 16, 1500, 64, 0, 280},
    Card{"sm_80", 80, 108, 40, 1400, 64, 1024, 1400},
    Card{"sm_86", 86, 82, 24, 1700, 128, 256, 850},
    Card{"sm_89", 89, 128, 24, 2500, 128, 256, 920},
    Card{"sm_90", 90, 132, 80, 1750, 128, 2048, 2900},
    Card{"sm_90a", 90, 132, 80, 1750, 128, 2048, 2900},
    Card{"sm_100", 100, 148, 180, 1900, 128, 2048, 7000},
    Card{"sm_120", 120, 170, 32, 2400, 128, 256, 1600},
};

constexpr auto kAmdCards = std::to_array<Card>({
    {"gfx800", 0, 8, 4, 800, 64, 0, 30},
    {"gfx801", 0, 8, 4, 800, 64, 0, 30},
    {"gfx802", 0, 32, 4, 950, 64, 0, 160},
    {"gfx803", 0, 64, 4, 1050, 64, 0, 400},
    {"gfx804", 0, 8, 4, 1100, 64, 0, 90},
    {"gfx900", 0, 64, 16, 1300, 64, 0, 400},
    {"gfx902", 0, 11, 8, 1200, 64, 0, 40},
    {"gfx904", 0, 20, 4, 1200, 64, 0, 160},
    {"gfx906", 0, 60, 16, 1750, 64, 0, 800},
    {"gfx908", 0, 120, 32, 1500, 64, 1024, 1000},
    {"gfx90a", 0, 104, 64, 1700, 64, 1024, 1300},
    {"gfx942", 0, 304, 192, 2100, 64, 2048, 4200},
    {"gfx950", 0, 256, 288, 2200, 64, 0, 6400},
    {"gfx1030", 0, 80, 16, 2000, 64, 0, 450},
    {"gfx1100", 0, 96, 24, 2300, 64, 0, 850},
    {"gfx1201", 0, 64, 16, 2400, 64, 0, 570},
});

} // namespace

static Target hostProcessor(std::string_view name) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  int64_t lanes = 4;
  std::vector<std::string> features;
  if (name != "cpu" || (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))) {
    lanes = 8;
    features = {"avx2", "fma", "f16c", "bmi2"};
  }
  if (name == "cpu" && __builtin_cpu_supports("avx512bw")) {
    lanes = 16;
    features.insert(features.end(), {"avx512f", "avx512bw", "avx512dq", "avx512vl"});
  }
  int64_t threads = std::max(CPU_COUNT(&allowed), 1);
  return {.name = std::string(name),
          .computeUnits = threads,
          .maxAllocation = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
          .lanes = lanes,
          .features = features,
          .clocksPerUs = 3000,
          .fmaPerClock = 2.0 * std::min<int64_t>(lanes, 8),
          .memoryBytesPerUs = 10e3 * std::min<int64_t>(threads, 8),
          .launchUs = 5};
}

static Target describeCard(std::string_view name, Vendor vendor, const Card &card) {
  return {.name = std::string(name),
          .vendor = vendor,
          .generation = card.generation,
          .computeUnits = card.units,
          .maxAllocation = card.memoryGiB << 30,
          .clocksPerUs = card.megahertz,
          .fmaPerClock = card.fmaPerClock,
          .matrixFmaPerClock = card.matrixFmaPerClock,
          .memoryBytesPerUs = card.gigabytesPerSecond * 1e3,
          .launchUs = card.generation >= 90 ? 0.8 : 2.0};
}

static std::string_view withoutAmdFeatures(std::string_view name) {
  for (std::string_view feature : {":xnack+", ":xnack-", ":sramecc+", ":sramecc-"})
    if (name.ends_with(feature))
      name.remove_suffix(feature.size());
  return name;
}

Target Target::parse(std::string_view name) {
  if (name == "cpu" || name == "cpu:avx2")
    return hostProcessor(name);
  for (const Card &card : kCards)
    if (card.name == name)
      return describeCard(name, Vendor::Nvidia, card);
  for (const Card &card : kAmdCards)
    if (card.name == withoutAmdFeatures(name))
      return describeCard(name, Vendor::Amd, card);
  auto namesOf = [](const auto &cards) {
    std::vector<std::string_view> names(cards.size());
    std::ranges::transform(cards, names.begin(), &Card::name);
    return join(names, ", ");
  };
  refuse("unknown target '", name, "'; the targets are cpu, cpu:avx2, ", namesOf(kCards), ", ",
         namesOf(kAmdCards));
}

Target Target::newestFor(int generation) {
  for (const Card &card : std::views::reverse(kCards))
    if (card.name.ends_with('a') ? card.generation == generation : card.generation <= generation)
      return describeCard(card.name, Vendor::Nvidia, card);
  refuse("the card is sm_", generation, ", but the oldest supported is ", kCards.front().name);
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
