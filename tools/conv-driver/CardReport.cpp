#include "CardReport.h"

#include "MiopenDriver.h"
#include "common/Tool.h"
#include "conv-fit/Gather.h"
#include "conv/Problem/Progress.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Format.h"

#include <chrono>

namespace conv {

/// Every type, direction and layout, and each kind of layer that some solver is meant for.
static std::vector<fit::Case> spreadOfLayers() {
  const std::string last = " --in_layout NHWC --fil_layout NHWC --out_layout NHWC";
  const std::string volume = " --spatial_dim 3 --fil_d 3 --pad_d 1 --in_d ";
  std::vector<fit::Case> cases;
  for (const std::string &line : std::vector<std::string>{
           "convfp16 -n 32 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1" + last,
           "convbfp16 -n 32 -c 256 -H 28 -W 28 -k 128 -y 1 -x 1" + last,
           "convbfp16 -n 1 -c 256 -H 128 -W 128 -k 256 -p 1 -q 1",
           "convfp16 -n 16 -c 128 -H 28 -W 28 -k 256 -p 1 -q 1 -u 2 -v 2",
           "convfp16 -n 2 -c 1280 -H 16 -W 16 -k 1280 -p 1 -q 1 -F 1",
           "convbfp16 -n 1 -c 256 -H 64 -W 64 -k 128 -y 4 -x 4 -p 1 -q 1 -u 2 -v 2 -m trans -F 1",
           "convfp16 -n 1 -c 96 -H 60 -W 104 -k 96 -p 1 -q 1" + volume + "4",
           "convfp16 -n 1 -c 128 -H 1 -W 16384 -k 128 -y 1 -x 7 -q 9 -j 3 -F 1",
           "convfp16 -n 32 -c 192 -H 28 -W 28 -k 192 -g 192 -p 1 -q 1" + last,
           "convbfp16 -n 16 -c 256 -H 28 -W 28 -k 256 -g 32 -p 1 -q 1 -F 1" + last,
           "conv -n 8 -c 96 -H 56 -W 56 -k 96 -g 96 -y 7 -x 7 -p 3 -q 3 -F 3",
           "conv -n 4 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 5",
           "conv -n 16 -c 128 -H 28 -W 28 -k 128 -p 1 -q 1",
           "conv -n 16 -c 64 -H 28 -W 28 -k 96 -y 5 -x 5 -p 2 -q 2 -F 1",
           "conv -n 16 -c 512 -H 14 -W 14 -k 256 -y 1 -x 1 -F 3",
           "convint8 -n 32 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1" + last,
           "convfp8 -n 32 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1" + last})
    llvm::append_range(cases, fit::casesOf(line));
  return cases;
}

static void addMiopensTimes(fit::Timings &timings, const std::string &program, double seconds,
                            const std::function<void()> &save) {
  auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  Progress progress(timings.cases.size(), "layers timed by MIOpenDriver");
  for (auto [done, timed] : llvm::enumerate(timings.cases)) {
    std::chrono::duration<double> left = end - std::chrono::steady_clock::now();
    if (left.count() <= 0)
      return;
    progress.show(done);
    timed.miopenUs = timeByMiopenDriver(program, timed.line, left.count());
    save();
  }
}

/// Returns the number of failures.
static size_t printCases(const fit::Timings &timings, bool hasMiopen) {
  llvm::raw_ostream &out = llvm::outs();
  size_t right = 0, failed = 0;
  for (const fit::Case &timed : timings.cases) {
    out << timed.line << '\n';
    if (!timed.timings.empty()) {
      fit::Timing best = std::ranges::min(timed.timings, {}, &fit::Timing::timeUs);
      out << "  " << timed.timings.size() << " verified; the fastest is " << best.solver << ' '
          << best.config << (timings.target.isSimulated() ? ", simulated at " : ", at ")
          << llvm::format("%.1f us\n", best.timeUs);
    }
    if (timed.miopenUs)
      out << llvm::format("  MIOpenDriver takes %.1f us\n", *timed.miopenUs);
    else if (hasMiopen)
      out << "  MIOpenDriver gave no time\n";
    for (const fit::Failure &it : timed.failures)
      out << "  FAILED: " << it.solver << ' ' << it.config << ": " << it.fault << '\n';
    right += timed.timings.size();
    failed += timed.failures.size();
  }
  out << right << " configs verified, and " << failed << " failed, on " << timings.device << '\n';
  return failed;
}

bool reportOnCard(Device &device, const Target &target, const std::string &problems, double seconds,
                  const std::string &path) {
  if (!(seconds > 0))
    refuse("--seconds is ", seconds, ", but must be positive");
  std::vector<fit::Case> cases = problems.empty() ? spreadOfLayers() : fit::readLayers(problems);
  if (cases.empty())
    refuse(problems, " holds no convolution");
  fit::Timings timings{concat(target.isSimulated() ? "the simulator of " : "", target.name,
                              " with ", target.computeUnits, " units"),
                       target};
  // After every step, since a kernel that faults may end the process.
  auto save = [&] { writeFile(path, timings.text()); };
  save();
  std::optional<std::string> miopen = target.isAmd() ? findMiopenDriver() : std::nullopt;
  bool isWhole = fit::gather(timings, cases, device, seconds, save, fit::Purpose::Report);
  if (miopen)
    addMiopensTimes(timings, *miopen, seconds, save);
  return printCases(timings, miopen.has_value()) == 0 && isWhole;
}

} // namespace conv
