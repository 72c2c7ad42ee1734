// How many threads the CPU's kernels run on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace conv {

constexpr int64_t kMostThreads = 4096;

/// The count from `chooseThreads`, or else from CONV_THREADS. It also limits a pool that is lent.
std::optional<int64_t> chosenThreads();
/// Zero takes the choice back.
void chooseThreads(int64_t count);

/// The chosen count, or else OMP_NUM_THREADS, or else the processors that the process's affinity
/// and quota allow.
int64_t threadCount();

/// The tightest quota of the process's control groups, in processors, rounded up. `root` holds
/// proc and sys.
std::optional<int64_t> processorQuota(const std::filesystem::path &root = "/");

} // namespace conv
