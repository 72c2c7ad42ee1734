// AMD's code objects.
#pragma once

#include "conv/Plan/AssemblyCall.h"
#include "conv/Problem/Target.h"

namespace llvm {
class Target;
} // namespace llvm

namespace conv::amd {

constexpr const char *kTriple = "amdgcn-amd-amdhsa";

/// Refuses a chip that LLVM lacks.
const llvm::Target &backendFor(const Target &target);
/// LLVM's list of features, with those that the target's name fixes.
std::string featuresOf(const Target &target);

/// From a source file, whose includes are beside it, to an object file of code object version 4.
std::string assemble(const std::string &path, const Target &target, int64_t metadataVersion);
/// From an object file to a code object.
std::string link(std::string_view object);

struct PrebuiltKernel {
  std::string code, symbol;
};
/// The kernel that the target's kernel path holds for this call, or else ours.
PrebuiltKernel findKernel(const AssemblyCall &call, const Target &target);

} // namespace conv::amd
