#pragma once

#include "conv-c/Conv.h"

#include <gtest/gtest.h>

inline void append(const char *bytes, size_t count, void *text) {
  static_cast<std::string *>(text)->append(bytes, count);
}

inline testing::AssertionResult failsWith(ConvStatus status, std::string_view words) {
  if (status != ConvStatusSuccess &&
      std::string_view(convGetLastError()).find(words) != std::string_view::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << convGetLastError();
}
