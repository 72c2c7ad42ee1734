#pragma once

#include "conv/Problem/DriverCalls.h"
#include "conv/Problem/Error.h"

#include <gtest/gtest.h>

namespace conv {

inline std::vector<Call> callsOf(std::string_view line) {
  return callsOf(DriverFlags::fromLine(line).value_or(DriverFlags()));
}

inline Problem problemOfLine(std::string_view line) { return callsOf(line).front().problem; }

/// Passes if `work` throws an error that says `words`.
template <class Work> testing::AssertionResult refuses(const Work &work, std::string_view words) {
  try {
    work();
  } catch (const Error &error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the error is: " << error.what();
  }
  return testing::AssertionFailure() << "there is no error";
}

} // namespace conv
