#pragma once

#include <cstdint>
#include <string_view>

namespace conv {

/// FNV-1a. It finds damage; it is no defence against a forged file.
constexpr uint64_t checksumOf(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes)
    hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

} // namespace conv
