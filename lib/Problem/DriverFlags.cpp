#include "conv/Problem/DriverFlags.h"

#include "conv/Problem/Error.h"

#include <array>
#include <charconv>

namespace conv {

static constexpr auto kFlags = std::to_array<DriverFlag>({
    {"batchsize", 'n', "100", "images"},
    {"in_channels", 'c', "3", "input channels"},
    {"out_channels", 'k', "32", "output channels"},
    {"in_d", '!', "32", "input depth"},
    {"in_h", 'H', "32", "input height"},
    {"in_w", 'W', "32", "input width"},
    {"fil_d", '@', "3", "filter depth"},
    {"fil_h", 'y', "3", "filter height"},
    {"fil_w", 'x', "3", "filter width"},
    {"pad_d", '$', "0", "zeros at each end of the depth"},
    {"pad_h", 'p', "0", "zeros above and below"},
    {"pad_w", 'q', "0", "zeros to the left and right"},
    {"conv_stride_d", '#', "1", "stride in depth"},
    {"conv_stride_h", 'u', "1", "vertical stride"},
    {"conv_stride_w", 'v', "1", "horizontal stride"},
    {"dilation_d", '^', "1", "dilation in depth"},
    {"dilation_h", 'l', "1", "vertical dilation"},
    {"dilation_w", 'j', "1", "horizontal dilation"},
    {"trans_output_pad_d", '%', "0", "extra output depth in trans mode"},
    {"trans_output_pad_h", 'Y', "0", "extra output rows in trans mode"},
    {"trans_output_pad_w", 'X', "0", "extra output columns in trans mode"},
    {"group_count", 'g', "1", "groups"},
    {"spatial_dim", '_', "2", "spatial axes: 1, 2 or 3"},
    {"mode", 'm', "conv", "conv or trans"},
    {"pad_mode", 'z', "default", "default, same or valid"},
    {"forw", 'F', "0", "a sum of 1 forward, 2 backward data, 4 backward weights; 0 is all"},
    {"tensor_vect", 'Z', "0", "1 turns int8 into int8x4"},
    {"bias", 'b', "0", "1 adds a bias, and computes its gradient beside the weights'"},
    {"in_layout", 'I', "", "NCHW, NHWC, NCDHW, NDHWC, rocMLIR's N01GC, or another order"},
    {"fil_layout", 'f', "", "the same for the filter"},
    {"out_layout", 'O', "", "the same for the output"},
    {"iter", 'i', "10", "timed runs"},
    {"verify", 'V', "1", "0 skips the check against the reference"},
    {"time", 't', "0", "ignored: every run is timed"},
    {"wall", 'w', "0", "1 also gives the time on the host's clock"},
    {"printconv", 'P', "1", "0 does not repeat the line"},
    {"verification_cache", 'C', "", "ignored: the reference is quick"},
    {"solution", 'S', "0", "0 chooses at once, -1 runs Find first, or a solver's id or name"},
    {"search", 's', "0", "1 runs an exhaustive Find first"},
    {"dump_output", 'o', "0", "1 writes each tensor's memory to dump_*.bin"},
    {"pad_val", 'r', "0", "ignored, as in MIOpen: pads are zeros"},
    {"in_data", 'd', "", "a file with the memory of x"},
    {"weights", 'e', "", "the same for the filter"},
    {"in_bias", 'a', "", "the same for the bias"},
    {"dout_data", 'D', "", "the same for the output's gradient"},
    {"math_type", 'M', "-1", "0 allows f32 relaxed math on a GPU, unless --math is given"},
    {"tuning_policy", '&', "0", "3 and 4 run an exhaustive Find first"},
    {"vector_length", 'L', "1", "1, or 4 for int8x4"},
    {"in_cast_type", 'U', "-1", "-1, or the op's own type"},
    {"wei_cast_type", 'R', "-1", "the same for the filter"},
    {"out_cast_type", 'T', "-1", "the same for the output"},
    {"init_output_nan", 'N', "0", "ignored: the check always does so"},
    {"gpubuffer_check", '~', "0", "ignored: the check always has guard bands"},
    {"gpualloc", 'G', "0", "ignored: tensors are filled on the host"},
    {"use_hip_graph", 'J', "0", "ignored: calls are launched one by one"},
    // MIOpenDriver has none of the rest.
    {"extended", 0, "0", "1 admits an empty batch, int8 in every mode, and larger output pads"},
    {"pad_high_d", 0, "", "zeros at the far end of the depth, if not as pad_d"},
    {"pad_high_h", 0, "", "zeros below, if not as pad_h"},
    {"pad_high_w", 0, "", "zeros to the right, if not as pad_w"},
    {"in_strides", 0, "", "strides of a view, in N, C, spatial order, with commas"},
    {"fil_strides", 0, "", "the same for the filter"},
    {"out_strides", 0, "", "the same for the output"},
    {"alignment", 0, "16", "bytes to which pointers are aligned; never below an element"},
    {"out_type", 0, "", "the result: f32; i32 for int8; f16, bf16, f8E4M3FN or f8E5M2 for fp8"},
    {"scale", 0, "none", "tensor or channel: an f32 operand scales the sums"},
    {"in_scale", 0, "", "a file with the memory of that operand"},
    {"lowp_quant", 0, "1", "scale from an int8 sum to an f32 result"},
    {"alpha", 0, "1", "factor of the convolution"},
    {"beta", 0, "0", "factor of the old result"},
});

std::span<const DriverFlag> driverFlags() { return kFlags; }

const DriverFlag *findDriverFlag(std::string_view word) {
  const auto *found = std::ranges::find_if(kFlags, [&](const DriverFlag &flag) {
    return word.starts_with("--")
               ? word.substr(2) == flag.name
               : flag.letter != 0 && word.size() == 2 && word[0] == '-' && word[1] == flag.letter;
  });
  return found == kFlags.end() ? nullptr : found;
}

std::optional<ElementType> typeOfDriverOp(std::string_view word) {
  const ElementRow *row = findElementType(&ElementRow::driverOp, word);
  return row && isOperandType(row->type) ? std::optional(row->type) : std::nullopt;
}

DriverFlags DriverFlags::fromWords(std::span<const std::string> words) {
  DriverFlags flags;
  if (!words.empty() && !words.front().starts_with('-')) {
    flags.type = typeOfDriverOp(words.front());
    if (!flags.type)
      refuse("unknown op '", words.front(),
             "'; expected conv, convfp16, convbfp16, convfp8, convbfp8 or convint8");
    words = words.subspan(1);
  }
  for (size_t i = 0; i < words.size(); i += 2) {
    const DriverFlag *flag = findDriverFlag(words[i]);
    if (!flag)
      refuse("unknown flag '", words[i], "'");
    if (i + 1 == words.size() || findDriverFlag(words[i + 1]))
      refuse("flag '", words[i], "' needs a value");
    flags.values[flag->name] = words[i + 1];
  }
  return flags;
}

void DriverFlags::set(std::string_view name, std::string value) {
  values[std::ranges::find(kFlags, name, &DriverFlag::name)->name] = std::move(value);
}

void DriverFlags::overrideWith(const DriverFlags &other) {
  if (other.type)
    type = other.type;
  for (const auto &[name, value] : other.values)
    values[name] = value;
}

std::string_view DriverFlags::text(std::string_view name) const {
  auto given = values.find(name);
  return given != values.end() ? given->second
                               : std::ranges::find(kFlags, name, &DriverFlag::name)->fallback;
}

template <class Number>
static Number parseNumber(std::string_view text, std::string_view flag, std::string_view kind) {
  Number number{};
  const char *end = std::to_address(text.end());
  auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  if (error == std::errc::result_out_of_range)
    refuse("--", flag, " is ", text, ", which is out of range");
  if (error != std::errc{} || stop != end)
    refuse("--", flag, " takes ", kind, ", not '", text, "'");
  return number;
}

int64_t DriverFlags::integer(std::string_view name) const {
  return parseNumber<int64_t>(text(name), name, "a whole number");
}

Extents DriverFlags::integers(std::string_view name) const {
  Extents numbers;
  std::istringstream stream{std::string(text(name))};
  for (std::string item; std::getline(stream, item, ',');)
    numbers.push_back(parseNumber<int64_t>(item, name, "whole numbers with commas"));
  return numbers;
}

double DriverFlags::real(std::string_view name) const {
  return parseNumber<double>(text(name), name, "a number");
}

size_t DriverFlags::choice(std::string_view name,
                           std::initializer_list<std::string_view> choices) const {
  const auto *found = std::ranges::find(choices, text(name));
  if (found == choices.end())
    refuse("--", name, " is '", text(name), "', but must be one of ", join(choices, ", "));
  return found - choices.begin();
}

} // namespace conv
