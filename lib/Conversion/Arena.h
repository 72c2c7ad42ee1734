// The places of tensors in a workspace, where a later one takes the room of those that are dead.
#pragma once

#include "conv/Plan/Plan.h"

namespace conv {

class Arena {
public:
  /// The lowest offset at which `bytes` overlap nothing that is held.
  int64_t take(int64_t bytes) {
    int64_t offset = 0;
    for (auto [start, end] : held) {
      if (offset + bytes <= start)
        break;
      offset = roundUp(end, kWorkspaceAlignment);
    }
    held.emplace(offset, offset + bytes);
    most = std::max(most, offset + bytes);
    return offset;
  }

  /// Room that nothing has had before.
  int64_t takeUnused(int64_t bytes) {
    int64_t offset = roundUp(most, kWorkspaceAlignment);
    held.emplace(offset, most = offset + bytes);
    return offset;
  }

  void release(int64_t offset) { held.erase(offset); }
  int64_t bytes() const { return most; }

private:
  /// The end of each part, by its start. No part is empty.
  std::map<int64_t, int64_t> held;
  int64_t most = 0;
};

} // namespace conv
