// The files, symbols and arguments of MIOpen's Winograd kernels. They share one argument block, of
// which each takes a longer or shorter part.
#include "WinogradAssembly.h"

#include <bit>

namespace conv::miopen {

enum Flag : uint16_t {
  ReverseRows = 1 << 0,
  ReverseColumns = 1 << 1,
  FilterChannelsFirst = 1 << 2,
  AddBias = 1 << 7,
  LeakyRelu = 1 << 8,
  ExplicitStrides = 1 << 9,
};

static int64_t flagsOf(const Problem &normal) {
  if (normal.direction == Direction::BackwardData)
    return ReverseRows | ReverseColumns | FilterChannelsFirst;
  if (normal.direction == Direction::BackwardWeights)
    return FilterChannelsFirst | ExplicitStrides;
  return (normal.epilogue.addsBias ? AddBias : 0) | (normal.epilogue.slope ? LeakyRelu : 0);
}

static AssemblyCall callOf(const Context &at, std::string file, std::string symbol, size_t bytes) {
  constexpr int64_t kWorkgroup = 512, kData = 32, kFilter = 40, kResult = 48, kBias = 88;
  auto [n, c, h, w, k, r, s, oh, ow, padH, padW] = KernelView::of(at.normal);
  int64_t units = at.target.computeUnits;
  Extents words{n, c, h, w, k, units, flagsOf(at.normal), 0};
  words.resize(words.size() + 8);
  words.insert(words.end(), {r, s, padH, padW, oh, ow, 0, 0,
                             std::bit_cast<int32_t>(at.normal.epilogue.slope.value_or(0))});
  words.insert(words.end(),
               {4 * h * w, 4 * n * h * w, 4 * r * s, 4 * k * r * s, 4 * oh * ow, 4 * n * oh * ow});
  words.resize(bytes / 4);

  AssemblyCall call{std::move(file),    std::move(symbol),           0, {kWorkgroup * units, 1, 1},
                    {kWorkgroup, 1, 1}, {words.begin(), words.end()}};
  // The weight gradient of a transposed convolution takes its operands the other way round.
  size_t data =
      at.problem.conv.transposed && at.normal.direction == Direction::BackwardWeights ? 1 : 0;
  call.pointers = {{kData, kFirstInputBuffer + data},
                   {kFilter, kFirstInputBuffer + 1 - data},
                   {kResult, kResultBuffer}};
  if (at.normal.epilogue.addsBias)
    call.pointers[kBias] = kFirstEpilogueBuffer;
  return call;
}

/// At stride 2, `dec` keeps every second output, and `dil` puts zeros between its inputs.
static std::string strideForm(const Context &at, std::string_view unit, std::string_view stem) {
  WinogradShape shape(at.normal);
  return shape.stride == 1 ? std::string(unit)
                           : concat(stem, shape.isUpsampled ? "2_dil" : "2_dec");
}

AssemblyCall rxsCall(const Context &at) {
  if (at.normal.direction == Direction::BackwardWeights)
    return callOf(at, "Conv_Winograd_v16_5_0_stride1.s", "miopenSp3AsmConvRxSf3x2", 124);
  std::string_view version =
      at.target.switches.isOn(Switch::SramEdcDisabled) ? "v13_3_12" : "v14_3_3";
  std::string file =
      at.normal.inputType() == ElementType::F16
          ? concat("Conv_Winograd_", version, "_fp16dot_stride", strideForm(at, "1", ""))
          : concat("conv_3x3_wheel_alpha_v9_0_15", strideForm(at, "", "_stride_"));
  return callOf(at, file + ".s", "miopenSp3AsmConvRxSU", 88);
}

AssemblyCall threeByThreeCall(const Context &at) {
  return callOf(
      at, concat("conv_3x3_wheel_alpha_", at.target.chip() == "gfx803" ? "v3_0b" : "v7_0_3b", ".s"),
      "miopenSp3AsmConv3x3F", 64);
}

AssemblyCall fusedCall(const Context &at) {
  return callOf(at, concat("conv_3x3_wheel_alpha_v9_2_7", strideForm(at, "", "_stride_"), ".s"),
                "miopenSp3AsmConvRxSU_CBA", 100);
}

} // namespace conv::miopen
