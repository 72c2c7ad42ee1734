#include "conv/Problem/Processors.h"

#include "conv/Problem/Arithmetic.h"
#include "conv/Problem/Error.h"

#include <atomic>
#include <charconv>
#include <fstream>
#include <sched.h>

namespace conv {

static std::optional<int64_t> positiveNumber(std::string_view text) {
  int64_t number = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number > 0 ? std::optional(number)
                                                                 : std::nullopt;
}

/// Version 2 keeps the quota and its period in one file, and version 1 in two.
static std::optional<int64_t> quotaOfGroup(const std::filesystem::path &folder) {
  std::string quota, period;
  std::ifstream(folder / "cpu.max") >> quota >> period;
  std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
  std::ifstream(folder / "cpu.cfs_period_us") >> period;
  std::optional<int64_t> granted = positiveNumber(quota), each = positiveNumber(period);
  return granted && each ? std::optional(ceilDiv(*granted, *each)) : std::nullopt;
}

std::optional<int64_t> processorQuota(const std::filesystem::path &root) {
  std::optional<int64_t> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A group is bound by those above it. A container may see its own as the top one.
    std::filesystem::path folder = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (const std::filesystem::path &part : std::filesystem::path(path))
      if (std::optional<int64_t> quota = quotaOfGroup(folder /= part.relative_path()))
        tightest = std::min(tightest.value_or(*quota), *quota);
  }
  return tightest;
}

static std::optional<int64_t> threadsFromVariable() {
  const char *text = std::getenv("CONV_THREADS");
  if (!text || *text == '\0')
    return std::nullopt;
  std::optional<int64_t> count = positiveNumber(text);
  if (!count || count > kMostThreads)
    refuse("CONV_THREADS is '", text, "', but must be a number from 1 to ", kMostThreads);
  return count;
}

static int64_t usualThreads() {
  // A list gives a count for each level of nesting. A bad value is OpenMP's to complain of.
  if (const char *levels = std::getenv("OMP_NUM_THREADS"))
    if (int64_t count = std::strtol(levels, nullptr, 10); count > 0)
      return std::min(count, kMostThreads);
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  return std::clamp<int64_t>(CPU_COUNT(&allowed), 1, processorQuota().value_or(kMostThreads));
}

static std::atomic<int64_t> threadsFromCall = 0;

std::optional<int64_t> chosenThreads() {
  if (int64_t count = threadsFromCall)
    return count;
  static const std::optional<int64_t> fromVariable = threadsFromVariable();
  return fromVariable;
}

void chooseThreads(int64_t count) {
  if (count < 0 || count > kMostThreads)
    refuse("the number of threads is ", count, ", but must be from 1 to ", kMostThreads,
           ", or 0 for the default");
  threadsFromCall = count;
}

int64_t threadCount() {
  static const int64_t usual = usualThreads();
  return chosenThreads().value_or(usual);
}

} // namespace conv
