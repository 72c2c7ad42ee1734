// A compiled function: one binary, and the launches that make up a call of it.
#pragma once

#include "conv/Problem/Tensor.h"

namespace conv {

/// What a TMA descriptor says, but for the address. Dimensions go from the innermost outwards.
struct TensorMap {
  /// A place in the launch's list of buffers, and bytes from its start.
  int64_t buffer = 0;
  int64_t offset = 0;
  ElementType type = ElementType::F16;
  Extents extents;
  /// In bytes, for all but the innermost dimension.
  Extents strides;
  /// The box along each dimension or, in im2col mode, its channels and pixels.
  Extents box;
  Extents steps;
  /// Empty unless in im2col mode.
  Extents lowerCorner, upperCorner;
};

constexpr size_t kMostLaunchBuffers = 32;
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

/// A GPU kernel takes its tensor maps, its buffers and the turn of its loop, as an i64. A CPU
/// kernel is `void(void **buffers, int64_t block, void *local, int64_t turn)`.
struct Launch {
  /// A generated kernel is named after its op and then its solver, as in
  /// "contract_0_convopt_fwd_ImplicitGemm_64x64x16".
  std::string kernel;
  /// Where a CPU kernel starts in the binary.
  int64_t entryOffset = 0;
  int64_t blocks = 1;
  int64_t threads = 1;
  /// Shared memory on a GPU; private memory for each thread on the CPU.
  int64_t localBytes = 0;
  /// Places among the parameters. The workspace, and then the scratch, follow the last of them.
  /// The nth place after the scratch is n times `kWorkspaceUnit` into the workspace.
  Extents buffers;
  std::vector<TensorMap> maps;
  /// Without code, unless the kernel is prebuilt.
  PrebuiltCall call;

  bool multiplies() const {
    return kernel.starts_with("contract") || kernel.starts_with("stencil");
  }
};

/// The next `launches` launches, run `turns` times over.
struct Loop {
  int64_t launches = 1;
  int64_t turns = 1;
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
  int64_t workspaceBytes = 0;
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

  /// Refuses fields that do not fit each other.
  void check() const;

  /// The versioned file format of docs/formats.md.
  std::string serialize() const;
  static Executable deserialize(std::string_view bytes);
};

} // namespace conv
