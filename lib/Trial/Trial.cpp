#include "conv/Trial/Trial.h"

#include "Reference.h"
#include "conv/Problem/Error.h"
#include "conv/Problem/Float8.h"
#include "conv/Runtime/ThreadPool.h"

#include <cmath>
#include <random>

namespace conv {

constexpr int64_t kGuardBytes = 1024;

std::vector<Tensor> Trial::tensorsOf(const Call &call) {
  std::vector<Tensor> tensors;
  for (Operand input : inputsOf(call.problem.direction))
    tensors.push_back(call.problem[input]);
  if (call.bias)
    tensors.push_back(*call.bias);
  if (call.scale)
    tensors.push_back(*call.scale);
  tensors.push_back(call.problem.result());
  return tensors;
}

Trial::Trial(const Call &call, Device &device)
    : call(call), device(device), result(call.problem.result(), kGuardBytes) {
  if (Problem &problem = this->call.problem; problem.direction != Direction::BackwardBias)
    problem.conv = problem.conv.withExplicitPads(problem.x.extents, problem.w.extents);
  std::vector<Tensor> tensors = tensorsOf(call);
  tensors.pop_back();
  for (const Tensor &tensor : tensors) {
    inputs.emplace_back(tensor);
    inputs.back().randomize(inputs.size());
    buffers.push_back(inputs.back().upload(device));
  }
  buffers.push_back(nullptr);
  resetResult();
}

void Trial::setContent(size_t input, std::string_view bytes) {
  inputs[input].setContent(bytes);
  inputs[input].upload(device);
  expected.clear();
}

std::string_view Trial::content(size_t place) {
  if (place < inputs.size())
    return inputs[place].content();
  result.download(device);
  return result.content();
}

/// Poisons the result's memory, but for the old values that beta blends in.
void Trial::resetResult() {
  result.poison();
  Extents index(result.tensor.rank(), 0);
  std::minstd_rand source(result.tensor.elements());
  for (bool more = call.beta != 0 && result.tensor.elements() > 0; more;
       more = advance(index, result.tensor.extents))
    result.set(result.offsetOf(index), (static_cast<double>(source() % 255) - 127) /
                                           (isInteger(result.tensor.type) ? 1 : 64));
  buffers.back() = result.upload(device);
}

Trial::Expectation Trial::expectAt(const Extents &index) const {
  const Problem &problem = call.problem;
  ReferenceSum sum =
      referenceSum(problem, inputs[0], inputs[inputsOf(problem.direction).size() - 1], index);
  if (isInteger(problem.inputType()) && !isInteger(result.tensor.type)) {
    sum.value = static_cast<float>(sum.value) * problem.conv.lowpQuant;
    sum.squares *= std::pow(problem.conv.lowpQuant, 2);
  }
  double factor = call.alpha;
  if (call.scale)
    factor *= inputs.back().at(index[1] % call.scale->extents[0] * call.scale->strides[0]);
  sum = {factor * sum.value, factor * factor * sum.squares};
  int64_t offset = result.offsetOf(index);
  if (call.bias)
    sum.add(inputs[2].at(index[1] * call.bias->strides[0]));
  if (call.beta != 0)
    sum.add(call.beta * result.at(offset));
  if (isFloat8(result.tensor.type) && sum.squares > 0) {
    Float8Format format = formatOf(result.tensor.type);
    sum = {std::clamp(sum.value, -format.largest, format.largest),
           std::max(sum.squares, std::pow(format.smallestNormal(), 2))};
  }
  return {offset, sum.value, sum.squares};
}

/// All elements if that is affordable. Otherwise the first and last rows, or as much of them as a
/// quarter of the sample covers, and others at random.
void Trial::computeExpectations() {
  constexpr int64_t kAffordableTerms = 200'000'000, kFewestSamples = 256, kTermsPerSample = 100;
  const Extents &extents = result.tensor.extents;
  int64_t total = result.tensor.elements();
  int64_t count =
      std::min(total, std::max(kAffordableTerms / (termsPerSum(call.problem) + kTermsPerSample),
                               kFewestSamples));
  int64_t edge = count == total ? total : count / 4;
  expected.resize(count);
  constexpr int64_t kPieces = 64;
  parallelFor(kPieces, [&](int64_t piece) {
    std::mt19937_64 source(piece);
    Extents index(extents.size());
    for (int64_t sample = count * piece / kPieces; sample < count * (piece + 1) / kPieces;
         ++sample) {
      auto element = static_cast<int64_t>(source() % total);
      if (sample < 2 * edge)
        element = sample < edge ? sample : total - 1 - (sample - edge);
      for (size_t dim = extents.size(); dim-- > 0; element /= extents[dim])
        index[dim] = element % extents[dim];
      expected[sample] = expectAt(index);
    }
  });
}

double errorBound(const Call &call, Math math, Algorithm algorithm) {
  ElementType type = call.problem.inputType(), result = call.problem.result().type;
  bool blends = call.alpha != 1 || call.beta != 0 || call.bias || call.scale;
  if (isInteger(type))
    return blends ? rowOf(result).errorBound : 0;
  // Tensor cores cut short their sums of fp8, which then err no more than bf16 does.
  if (isFloat8(type))
    return rowOf(isFloat8(result) ? result : ElementType::BF16).errorBound;
  // TF32 has the precision of f16.
  if (type == ElementType::F32)
    return rowOf(math.isRelaxed ? ElementType::F16 : type).errorBound;
  // Winograd's inverse transform magnifies the rounding of inputs that are transformed in 16 bits.
  bool isMagnified = math.isRelaxed && algorithm == Algorithm::Winograd;
  return rowOf(type).errorBound * (isMagnified ? 8 : 1);
}

Verification Trial::compare(double bound) const {
  constexpr double kWorstElement = 20;
  double errors = 0, values = 0, squares = 0, worst = 0, largest = 0;
  for (const Expectation &one : expected) {
    double error = std::abs(result.at(one.offset) - one.value);
    errors += error * error;
    values += one.value * one.value;
    squares += one.squares;
    worst = std::max(worst, error);
    largest = std::max({largest, std::abs(one.value), std::sqrt(one.squares)});
  }
  Verification outcome{errors == 0 ? 0 : std::sqrt(errors / std::max(values, squares))};
  if (!(outcome.error <= bound))
    outcome.fault = concat("the error is ", outcome.error, ", above the bound of ", bound);
  else if (worst > kWorstElement * bound * largest)
    outcome.fault = concat("one element is off by ", worst, ", where the largest is ", largest);
  return outcome;
}

Verification Trial::verify(const LoadedExecutable &loaded, double bound, const Watcher &watcher) {
  sharedWorkspace = nullptr;
  workspaceBytes = 0;
  int64_t words = ceilDiv(loaded.executable.workspaceBytes, 4);
  HostTensor workspace(Tensor::packed(ElementType::F32, {words}, {0}), kGuardBytes);
  workspace.poison();
  void *scratch = workspace.upload(device);
  auto run = [&](const Watcher &watch) {
    resetResult();
    if (watch)
      watch([&] { loaded.run(buffers, scratch, nullptr); });
    else
      loaded.launchAll(buffers, scratch, nullptr);
    // The host still has the old values that beta blends in.
    if (expected.empty())
      computeExpectations();
    result.download(device);
    return std::hash<std::string_view>{}(result.content());
  };
  uint64_t firstBits = run(watcher);
  Verification outcome = compare(bound);
  if (!outcome.fault.empty())
    return outcome;

  int64_t unwritten = result.countPoison() - (result.capacity() - result.tensor.elements());
  workspace.download(device);
  auto isIntact = [](std::byte byte) { return byte == std::byte{0xff}; };
  std::span<const std::byte> band(workspace.bytes);
  if (unwritten != 0)
    outcome.fault = unwritten > 0 ? concat(unwritten, " elements are unwritten or not finite")
                                  : concat(-unwritten, " elements outside the result were written");
  else if (!std::ranges::all_of(band.first(kGuardBytes), isIntact) ||
           !std::ranges::all_of(band.last(kGuardBytes), isIntact))
    outcome.fault = "memory outside the workspace was written";
  else if (run({}) != firstBits)
    outcome.fault = "a second run gave other bits";
  return outcome;
}

void *Trial::workspaceFor(const LoadedExecutable &loaded) {
  if (loaded.executable.workspaceBytes > workspaceBytes) {
    sharedWorkspace = nullptr;
    workspaceBytes = 0;
    sharedWorkspace = device.allocate(loaded.executable.workspaceBytes);
    workspaceBytes = loaded.executable.workspaceBytes;
  }
  return sharedWorkspace.get();
}

void Trial::run(const LoadedExecutable &loaded) {
  loaded.run(buffers, workspaceFor(loaded), nullptr);
  device.synchronize(nullptr);
}

void Trial::runAndWait(const LoadedExecutable &loaded, int64_t iterations) {
  for (int64_t i = 0; i < iterations; ++i)
    loaded.launchAll(buffers, workspaceFor(loaded), nullptr);
  device.synchronize(nullptr);
}

double Trial::timeUs(const LoadedExecutable &loaded, int64_t iterations) {
  void *workspace = workspaceFor(loaded);
  return device.timeUs([&] {
    for (int64_t i = 0; i < iterations; ++i)
      loaded.launchAll(buffers, workspace, nullptr);
  }) / iterations;
}

} // namespace conv
