// Running a call on random tensors, checking it against the reference, and timing it.
#pragma once

#include "conv/Solvers/Solver.h"
#include "conv/Trial/HostTensor.h"

namespace conv {

struct Verification {
  /// ||out - ref|| / max(||ref||, ||sqrt(conv(x^2, w^2))||), over the elements checked.
  double error = 0;
  /// What is wrong, or nothing.
  std::string fault;
};

/// The most that `Verification::error` may be: see docs/numerics.md.
double errorBound(const Call &call, Math math, Algorithm algorithm);

/// The tensors of a call and its expected result, on which several executables may be tried.
class Trial {
public:
  Trial(const Call &call, Device &device);

  /// Makes the call that it is given, once.
  using Watcher = std::function<void(const std::function<void()> &call)>;

  /// Makes two calls. With a `watcher`, the first is as in `run`, and goes through that.
  Verification verify(const LoadedExecutable &loaded, double bound, const Watcher &watcher = {});
  /// One call as a user would make it, which is checked and logged. It also warms the code up.
  void run(const LoadedExecutable &loaded);
  /// Unchecked calls, for the host's clock.
  void runAndWait(const LoadedExecutable &loaded, int64_t iterations);
  /// The device's time: the mean of `iterations` calls.
  double timeUs(const LoadedExecutable &loaded, int64_t iterations);

  /// The memory of a tensor, by its place in `tensorsOf`.
  std::string_view content(size_t place);
  void setContent(size_t input, std::string_view bytes);

  /// The tensors that a trial of `call` keeps on the device.
  static std::vector<Tensor> tensorsOf(const Call &call);

private:
  struct Expectation {
    int64_t offset;
    double value, squares;
  };

  void *workspaceFor(const LoadedExecutable &loaded);
  void resetResult();
  void computeExpectations();
  Expectation expectAt(const Extents &index) const;
  Verification compare(double bound) const;

  Call call;
  Device &device;
  /// The inputs, and the bias if there is one.
  std::vector<HostTensor> inputs;
  HostTensor result;
  std::vector<void *> buffers;
  Allocation sharedWorkspace;
  int64_t workspaceBytes = 0;
  std::vector<Expectation> expected;
};

} // namespace conv
