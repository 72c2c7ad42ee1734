// The host's time for the first and the later calls on one driver line, as one JSON object.
#include "conv-c/Conv.h"
#include "conv/Problem/DriverCalls.h"
#include "conv/Problem/Error.h"
#include "conv/Runtime/Device.h"

#include <atomic>
#include <chrono>
#include <iostream>

static std::atomic<int64_t> allocations = 0;

void *operator new(size_t bytes) {
  ++allocations;
  if (void *memory = std::malloc(bytes))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace conv {
namespace {

void check(ConvStatus status) {
  if (status != ConvStatusSuccess)
    refuse(convGetLastError());
}

double elapsedUs(const auto &work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

/// The median time to queue one call, in rounds so short that the queue never fills.
double queueingUs(Device &device, const auto &call) {
  constexpr int kCalls = 8;
  std::array<double, 9> rounds{};
  for (double &round : rounds) {
    round = elapsedUs([&] {
      for (int i = 0; i < kCalls; ++i)
        call();
    });
    device.synchronize(nullptr);
  }
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2] / kCalls;
}

/// What the driver takes to launch as many kernels that do nothing. On the CPU, the kernels' time.
double bareLaunchesUs(Device &device, Executable executable, std::span<void *const> buffers,
                      void *workspace) {
  if (device.target().isGpu()) {
    executable.assembled.clear();
    executable.binary = ".version 7.0\n.target sm_70\n.address_size 64\n.entry idle() { ret; }";
    std::ranges::fill(executable.launches, Launch{"idle"});
  }
  std::unique_ptr<LoadedExecutable> idle = device.load(std::move(executable));
  return queueingUs(device, [&] { idle->launchAll(buffers, workspace, nullptr); });
}

Executable executableOf(const ConvDevice *handle, const ConvProblem *problem) {
  ConvExecutable *compiled = nullptr;
  std::string bytes;
  check(convCompile(handle, problem, nullptr, &compiled));
  check(convSaveExecutable(
      compiled,
      [](const char *part, size_t count, void *all) {
        static_cast<std::string *>(all)->append(part, count);
      },
      &bytes));
  convDestroyExecutable(compiled);
  return Executable::deserialize(bytes);
}

void measure(const char *line) {
  std::shared_ptr<Device> device = Device::open("");
  ConvDevice *handle = nullptr;
  ConvProblem *problem = nullptr;
  check(convOpenDevice(nullptr, 0, &handle));
  check(convParseProblem(line, &problem));
  Problem described = callsOf(DriverFlags::fromLine(line).value_or(DriverFlags())).front().problem;
  std::vector<Operand> operands = inputsOf(described.direction);
  operands.push_back(resultOf(described.direction));
  std::vector<Allocation> memory;
  std::vector<void *> buffers;
  buffers.reserve(operands.size());
  for (Operand operand : operands)
    buffers.push_back(memory.emplace_back(device->allocate(described[operand].bytes())).get());

  ConvSolution best{};
  size_t count = 0;
  double firstUs =
      elapsedUs([&] { check(convGetSolutions(handle, problem, nullptr, 1, &best, &count)); });
  Allocation workspace = device->allocate(best.workspaceBytes);
  auto call = [&] {
    check(convRunProblem(handle, problem, nullptr, buffers.data(), buffers.size(), workspace.get(),
                         best.workspaceBytes, nullptr));
  };
  firstUs += elapsedUs(call);
  int64_t before = allocations;
  double laterUs = queueingUs(*device, call);
  int64_t allocated = allocations - before;
  double bareUs = bareLaunchesUs(*device, executableOf(handle, problem), buffers, workspace.get());
  std::cout << R"({"first_ms": )" << firstUs / 1e3 << R"(, "later_us": )" << laterUs
            << R"(, "bare_us": )" << bareUs << R"(, "allocations": )" << allocated << "}\n";
  convDestroyProblem(problem);
  convCloseDevice(handle);
}

} // namespace
} // namespace conv

int main(int argc, char **argv) {
  try {
    if (argc != 2)
      conv::refuse("expected one argument: a driver line for one direction");
    conv::measure(argv[1]);
    return 0;
  } catch (const std::exception &error) {
    std::fprintf(stderr, "conv-latency: error: %s\n", error.what());
    return 1;
  }
}
