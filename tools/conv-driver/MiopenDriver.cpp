#include "MiopenDriver.h"

#include "conv/CodeGen/Refusals.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

#include <cmath>

namespace conv {

std::optional<std::string> findMiopenDriver() {
  llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName("MIOpenDriver");
  if (!path)
    path = llvm::sys::findProgramByName("MIOpenDriver", {"/opt/rocm/bin"});
  return path ? std::optional(*path) : std::nullopt;
}

std::optional<double> timeByMiopenDriver(const std::string &program, const std::string &line,
                                         double seconds) {
  llvm::SmallString<128> log;
  if (std::error_code failure = llvm::sys::fs::createTemporaryFile("miopen-driver", "txt", log))
    refuse("cannot make a file for MIOpenDriver's output: ", failure.message());
  llvm::FileRemover remover(log);
  llvm::SmallVector<llvm::StringRef> words{program};
  llvm::SplitString(line, words);
  // Its check runs on one core of the host, for minutes.
  words.append({"-V", "0"});
  constexpr double kLongestWait = 3600;
  if (llvm::sys::ExecuteAndWait(
          program, words, std::nullopt, {{""}, log.str(), log.str()},
          static_cast<unsigned>(std::ceil(std::min(seconds, kLongestWait)))) != 0)
    return std::nullopt;
  std::string output = readText(log.str().str());
  llvm::SmallVector<llvm::StringRef> found;
  double milliseconds = 0;
  if (!llvm::Regex("GPU Kernel Time [A-Za-z ]+ Conv\\. Elapsed: ([0-9.]+) ms")
           .match(output, &found) ||
      !llvm::to_float(found[1], milliseconds) || milliseconds <= 0)
    return std::nullopt;
  return 1e3 * milliseconds;
}

} // namespace conv
