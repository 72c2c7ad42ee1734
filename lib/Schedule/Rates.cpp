#include "conv/Schedule/Rates.h"

namespace conv {

constexpr Rates kCpuRates = [] {
  Rates rates;
#include "Fitted/cpu.inc"
  return rates;
}();

constexpr Rates kNvidiaRates = [] {
  Rates rates;
#include "Fitted/nvidia.inc"
  return rates;
}();

constexpr Rates kAmdRates = [] {
  Rates rates;
#include "Fitted/amd.inc"
  return rates;
}();

namespace {
struct RateFamily {
  std::string_view name;
  const Rates &rates;
};
} // namespace

static RateFamily familyOf(const Target &target) {
  if (!target.isGpu())
    return {"cpu", kCpuRates};
  return target.isAmd() ? RateFamily{"amd", kAmdRates} : RateFamily{"nvidia", kNvidiaRates};
}

std::string_view rateFamilyOf(const Target &target) { return familyOf(target).name; }

const Rates &ratesOf(const Target &target) {
  return target.rates ? *target.rates : familyOf(target).rates;
}

std::vector<NamedRate> listRates(Rates &rates) {
  std::vector<NamedRate> listed;
#define BEGIN_RATES(group) [&](std::string_view prefix, auto &members) {
#define RATE(name, start) listed.push_back({prefix, #name, &members.name});
#define END_RATES(group)                                                                           \
  }                                                                                                \
  (#group, rates.group);
#include "conv/Schedule/CpuRates.def"
#include "conv/Schedule/GpuRates.def"
#undef BEGIN_RATES
#undef RATE
#undef END_RATES
  return listed;
}

} // namespace conv
