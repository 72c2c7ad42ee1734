// A loaded code object, whose instructions are decoded when they are first run.
#pragma once

#include "Wave.h"
#include "conv/Problem/Target.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/AMDHSAKernelDescriptor.h"

#include <memory>

namespace conv::sim {

class Module;

struct Function {
  Module *module = nullptr;
  std::string name;
  llvm::amdhsa::kernel_descriptor_t descriptor;
  uint64_t entry = 0;
  /// From the metadata: the end of the explicit arguments, and of the hidden ones after them.
  size_t argumentBytes = 0, segmentBytes = 0;
  uint64_t mostThreads = 0;
};

/// An instruction, with what the launch that is running has gathered about it.
struct Site {
  Trail::CheckedPaths checkedPaths{};
  int64_t runs = 0;
  Instruction instruction;
  /// From the start of the code object.
  uint64_t offset;
  Counts counts;
};

class Module {
public:
  /// Refuses what is not a code object for `target`.
  Module(const void *elf, const Target &target, AddressSpace &memory);
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;
  ~Module();

  Site &siteAt(uint64_t address) {
    uint64_t offset = address - reinterpret_cast<uintptr_t>(image.data());
    return offset / 4 < decoded.size() && decoded[offset / 4] ? *decoded[offset / 4]
                                                              : decode(offset);
  }
  /// Those that have run since the last call, in their order, with their whole counts.
  void takeSites(llvm::function_ref<void(const Site &)> visit);

  const Target &target;
  const Isa isa = isaOf(target.chip());
  std::map<std::string, Function> functions;

private:
  Site &decode(uint64_t offset);

  AddressSpace &memory;
  std::vector<std::byte> image;
  /// For each word of the image.
  std::vector<std::unique_ptr<Site>> decoded;
  std::unique_ptr<void, void (*)(void *)> disassembler;
};

struct Dispatch {
  std::array<unsigned, 3> groups, threads;
  unsigned dynamicLdsBytes;
  std::span<const std::byte> arguments;
  bool isStrict;
};

/// Runs each workgroup to its end. A fault is an `Error`.
void run(const Function &function, const Dispatch &dispatch, AddressSpace &memory);

} // namespace conv::sim
