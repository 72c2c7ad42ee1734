// What compiling gave, kept for later processes of the same build.
#pragma once

#include "conv/Database/Store.h"
#include "conv/JIT/Compiler.h"

namespace conv {

/// One entry. Its key is the build, the options, and whatever `subject` says.
class CacheEntry {
public:
  CacheEntry(const CompileOptions &options, std::string_view subject);

  /// Nothing if the entry is missing or damaged.
  std::optional<std::string> read() const;
  void write(const std::string &value) const;

private:
  Store &store;
  /// The files of a kernel path may change at any time.
  bool isUsed;
  std::string key, name;
};

} // namespace conv
