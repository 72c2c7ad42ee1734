// The solvers and algorithms by name, and the clauses that all generated code shares.
#include "Miopen/Miopen.h"

#include <strings.h>

namespace conv {

static constexpr std::array kAlgorithmNames{"Winograd", "Direct",       "FFT",
                                            "GEMM",     "ImplicitGEMM", "StaticCompiledGEMM"};

std::string_view nameOf(Algorithm algorithm) {
  return kAlgorithmNames.at(static_cast<size_t>(algorithm));
}

Algorithm parseAlgorithm(std::string_view name) {
  for (size_t i = 0; i < kAlgorithmNames.size(); ++i)
    if (strcasecmp(kAlgorithmNames.at(i), std::string(name).c_str()) == 0)
      return static_cast<Algorithm>(i);
  refuse("unknown algorithm '", name, "'; the algorithms are ", join(kAlgorithmNames, ", "));
}

std::span<const Solver *const> allSolvers() {
  // Of two solvers with the same estimate, the earlier wins.
  static const std::vector solvers = [] {
    std::vector all{&implicitGemmWgmmaSolver(), &implicitGemmSolver(), &directStencilSolver(),
                    &winogradSolver(),          &tiledFftSolver(),     &biasSumSolver()};
    for (std::span<const Solver> family :
         {miopen::winogradSolvers(), miopen::stemSolvers(), miopen::fftSolvers(),
          miopen::gemmSolvers(), miopen::implicitGemmSolvers()})
      for (const Solver &solver : family)
        all.push_back(&solver);
    return all;
  }();
  return solvers;
}

const Solver &solverNamed(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Solver *solver : allSolvers()) {
    if (solver->name == name)
      return *solver;
    names.push_back(solver->name);
  }
  refuse("unknown solver '", name, "'; the solvers are ", join(names, ", "));
}

static constexpr auto kIds = std::to_array<std::pair<std::string_view, int64_t>>({
    {"ConvAsm7x7c3h224w224k64u2v2p3q3f1", 7},
    {"ConvBinWinograd3x3U", 14},
    {"ConvBinWinogradRxS", 15},
    {"ConvHipImplicitGemmV4Fwd", 27},
    {"ConvHipImplicitGemmV4_1x1", 28},
    {"fft", 34},
    {"ConvSCGemmFGemm", 36},
    {"GemmFwd1x1_0_1", 88},
    {"GemmFwd1x1_0_1_int8", 89},
    {"GemmFwd1x1_0_2", 90},
    {"GemmFwdRest", 91},
    {"GemmBwd1x1_stride2", 95},
    {"GemmBwd1x1_stride1", 96},
    {"GemmBwdRest", 97},
    {"GemmWrw1x1_stride1", 101},
    {"GemmWrwUniversal", 102},
    {"ImplicitGemmWgmma", 1001},
    {"ImplicitGemm", 1002},
    {"DirectStencil", 1003},
    {"Winograd", 1004},
    {"TiledFft", 1005},
    {"BiasSum", 1006},
    {"ConvBinWinogradRxSFused", 1007},
});

int64_t idOf(const Solver &solver) {
  for (auto [name, id] : kIds)
    if (name == solver.name)
      return id;
  throw Error(Status::InternalError, solver.name, " has no id");
}

const Solver &solverWithId(int64_t id) {
  // MIOpen has since numbered a solver that had our number by then.
  if (constexpr int64_t kMiopensFusedId = 130; id == kMiopensFusedId)
    return solverNamed("ConvBinWinogradRxSFused");
  for (const Solver *solver : allSolvers())
    if (idOf(*solver) == id)
      return *solver;
  refuse("no solver has the id ", id);
}

std::string firstFailure(std::span<const Clause> clauses, const Context &context) {
  for (const Clause &clause : clauses)
    if (Objection evidence = clause.check(context))
      return concat(clause.name, ": ", *evidence, "; ", clause.reason);
  return "";
}

/// The operands of a problem in its direction, the result last.
static std::vector<const Tensor *> tensorsOf(const Problem &problem) {
  std::vector<const Tensor *> tensors;
  for (Operand input : inputsOf(problem.direction))
    tensors.push_back(&problem[input]);
  tensors.push_back(&problem.result());
  return tensors;
}

static Objection checkSize(const Context &at) {
  constexpr int64_t kMostElements = int64_t{1} << 38;
  std::vector<const Tensor *> tensors = tensorsOf(at.problem);
  for (const Tensor &operand : at.problem.epilogueOperands)
    tensors.push_back(&operand);
  for (const Tensor *tensor : tensors) {
    Interval reach = tensor->reach();
    if (std::max(tensor->elements(), reach.high - reach.low) > kMostElements)
      return concat("a tensor is ", describe(tensor->extents), " with strides ",
                    join(tensor->strides, ", "));
  }
  return std::nullopt;
}

static Objection checkBlocks(const Context &at) {
  if (at.problem.result().channelBlock != 1)
    return "the result is in blocks";
  for (const Tensor *tensor : tensorsOf(at.problem))
    if (tensor->extents.size() > 1 && tensor->extents[1] % tensor->channelBlock != 0)
      return concat("a tensor has ", tensor->extents[1], " channels");
  return std::nullopt;
}

std::span<const Clause> generationClauses() {
  static constexpr std::array kClauses{
      Clause{"size-limit", "a tensor may hold, and span, at most 2^38 elements", checkSize},
      Clause{"whole-channel-blocks", "int8x4 holds the channels of an input in fours", checkBlocks},
  };
  return kClauses;
}

} // namespace conv
