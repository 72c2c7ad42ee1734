// A compiled function: one binary, and the launches that make up a call of it.
#pragma once

#include "conv/Problem/Tensor.h"

namespace conv {

/// What a TMA descriptor says, but for the address. Dimensions go from the innermost outwards.
struct TensorMap {
  /// A place in the launch's list of buffers, and bytes from its start.
  int64_t buffer = 0;
  Size offset = 0;
  ElementType type = ElementType::F16;
  Sizes extents;
  /// In bytes, for all but the innermost dimension.
  Sizes strides;
  /// The box along each dimension or, in im2col mode, its channels and pixels.
  Extents box;
  Extents steps;
  /// Empty unless in im2col mode.
  Extents lowerCorner;
  Sizes upperCorner;
};

constexpr size_t kMostLaunchBuffers = 32, kMostLaunchArguments = 160;
/// The bytes between the places in the workspace that a launch can name.
constexpr int64_t kWorkspaceUnit = 256;

/// An assembly kernel has a code object and a calling convention of its own.
struct PrebuiltCall {
  std::string code, arguments;
  /// For each buffer: the byte of `arguments` where its address goes, and what is added to it.
  Extents slots, offsets;
  /// The workgroups along three axes, and then the work-items of one.
  Extents shape;
};

class KeptFilter;

/// What a call says beside its buffers.
struct CallValues {
  /// The batch and the spatial extents, if the executable takes them.
  std::span<const int64_t> sizes;
  /// Alpha and beta. If there are none, the executable's own count.
  std::span<const double> factors;
  /// Whether the sizes are already known to be in range.
  bool areChecked = false;
  /// What earlier calls have made of the constant filters, if the caller keeps that.
  KeptFilter *kept = nullptr;
};

/// Refuses sizes of which there are too few or too many, or that lie outside their ranges.
void checkSizesWithin(std::span<const int64_t> sizes, std::span<const Interval> ranges);

/// An i64 that the host works out for a kernel.
struct KernelArgument {
  enum class Kind : uint8_t {
    Value,
    /// With these, n / value is mulhi(2 * n, reciprocal) >> shift, in 32 or in 64 bits.
    Reciprocal32,
    Reciprocal64,
    Shift,
    /// The bits of the factor whose number is the value, as an f32 or as an i32.
    RealFactor,
    WholeFactor,
  };
  Kind kind = Kind::Value;
  Size value;

  bool isFactor() const { return kind == Kind::RealFactor || kind == Kind::WholeFactor; }
  int64_t wordFor(const SizeValues &valueOf, std::span<const double> factors) const;
  bool operator==(const KernelArgument &) const = default;
};

/// A GPU kernel takes its tensor maps, its buffers, the turn of its loop as an i64, and its
/// arguments. A CPU kernel is `void(void **words, int64_t block, void *local, int64_t turn)`, whose
/// words are its buffers and then its arguments.
struct Launch {
  /// A generated kernel is named after its op and then its solver, as in
  /// "contract_0_convopt_fwd_ImplicitGemm_64x64x16".
  std::string kernel;
  /// Where a CPU kernel starts in the binary.
  int64_t entryOffset = 0;
  Size blocks = 1;
  int64_t threads = 1;
  /// Shared memory on a GPU; private memory for each thread on the CPU.
  int64_t localBytes = 0;
  /// Places among the parameters. The workspace, and then the scratch, follow the last of them.
  /// The nth place after the scratch is n times `kWorkspaceUnit` into the workspace.
  Extents buffers;
  std::vector<TensorMap> maps;
  /// Without code, unless the kernel is prebuilt.
  PrebuiltCall call;
  std::vector<KernelArgument> arguments;
  /// The kernel is right only at sizes that keep these.
  std::vector<SizeLimit> limits;
  /// Whether it is a contraction or a stencil, whose blocks should spread over the device.
  bool multiplies = false;
  /// Whether its warps trade registers, which the driver's linker cannot assemble.
  bool movesRegisters = false;
};

/// The next `launches` launches, run `turns` times over.
struct Loop {
  int64_t launches = 1;
  int64_t turns = 1;
};

/// A part of the workspace that holds only what one launch makes of a constant filter. A caller who
/// keeps the part elsewhere may skip that launch.
struct KeptPart {
  int64_t launch = 0;
  /// As `Launch::buffers` names it.
  int64_t place = 0;
  int64_t bytes = 0;
};

struct Executable {
  std::string target;
  /// The instruction set extensions that CPU code needs, by LLVM's names.
  std::vector<std::string> features;
  /// The function's arguments, and then the results that no argument holds. Dimensions are in the
  /// order of their types.
  std::vector<Tensor> parameters;
  int64_t arguments = 0;
  /// For each result, its place among the parameters.
  Extents results;
  Size workspaceBytes = 0;
  /// What the runtime allocates for the length of a call.
  int64_t scratchBytes = 0;
  /// PTX, an AMD code object, or position-independent machine code.
  std::string binary;
  /// What a driver made of the PTX, or nothing. It loads much faster where it fits the card.
  std::string assembled;
  std::vector<Launch> launches;
  /// Together they cover the launches, in order.
  std::vector<Loop> loops;
  /// The driver lines that the log gives for a call, one for each convolution, or nothing.
  std::string command;
  /// The range of each size that a call gives. Without any, all shapes are exact.
  std::vector<Interval> sizeRanges;
  /// Beside those of the launches.
  std::vector<SizeLimit> limits;
  /// The alpha and beta of a call that gives none, or nothing if the kernels take none.
  std::vector<double> factors;
  /// Further code for the same function. A call runs the first that takes its sizes.
  std::vector<Executable> variants;
  /// In the order of their launches.
  std::vector<KeptPart> kept;
  /// Unless it is 0, every call has the filter of this checksum, and loaded code keeps the parts.
  uint64_t filterFingerprint = 0;

  bool hasSizes() const { return !sizeRanges.empty(); }
  bool takes(std::span<const int64_t> sizes) const;
  /// Refuses sizes that this variant does not take, and says why.
  void checkSizes(std::span<const int64_t> sizes) const;
  /// This variant with exact shapes: the same kernels, at sizes that it takes.
  Executable at(std::span<const int64_t> sizes) const;
  /// `command`, for a call with these values.
  std::string commandFor(const CallValues &values) const;
  /// Refuses an alpha and a beta that the kernels cannot honour.
  void checkFactors(std::span<const double> given) const;

  /// Refuses fields that do not fit each other.
  void check() const;

  /// The versioned file format of docs/formats.md.
  std::string serialize() const;
  static Executable deserialize(std::string_view bytes);
};

} // namespace conv
