// A loaded code object, whose instructions are decoded when they are first run.
#pragma once

#include "Wave.h"
#include "conv/Problem/Target.h"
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

class Module {
public:
  /// Refuses what is not a code object for `target`.
  Module(const void *elf, const Target &target, AddressSpace &memory);
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;
  ~Module();

  const Instruction &instructionAt(uint64_t address);

  const Target &target;
  std::map<std::string, Function> functions;

private:
  AddressSpace &memory;
  std::vector<std::byte> image;
  /// For each word of the image.
  std::vector<std::unique_ptr<Instruction>> decoded;
  std::unique_ptr<void, void (*)(void *)> disassembler;
};

struct Dispatch {
  std::array<unsigned, 3> groups, threads;
  unsigned dynamicLdsBytes;
  std::span<const std::byte> arguments;
  bool isStrict;
};

using Counts = std::array<int64_t, kClassNames.size()>;

/// Runs each workgroup to its end, and adds to `counts`. A fault is an `Error`.
void run(const Function &function, const Dispatch &dispatch, AddressSpace &memory, Counts &counts);

} // namespace conv::sim
