// How code without MLIR reports a failure. Passes and the C API catch it at their boundary.
#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace conv {

/// The kinds of failure, numbered as MIOpen numbers them.
enum class Status : uint8_t {
  Success,
  NotInitialized,
  InvalidValue,
  BadParm,
  AllocFailed,
  InternalError,
  NotImplemented,
  UnknownError,
  UnsupportedOp,
};

/// Writes numbers the same way whatever the host's locale is, since they end up in keys and in IR.
inline std::ostringstream plainStream() {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  return text;
}

template <class... Parts> std::string concat(const Parts &...parts) {
  std::ostringstream text = plainStream();
  (text << ... << parts);
  return text.str();
}

template <class Range> std::string join(const Range &items, std::string_view separator) {
  std::ostringstream text = plainStream();
  std::string_view before;
  for (const auto &item : items) {
    text << before << item;
    before = separator;
  }
  return text.str();
}

class Error : public std::runtime_error {
public:
  template <class... Parts>
  explicit Error(Status status, const Parts &...parts)
      : std::runtime_error(concat(parts...)), status(status) {}

  Status status;
};

/// Rejects the caller's input.
template <class... Parts> [[noreturn]] void refuse(const Parts &...parts) {
  throw Error(Status::BadParm, parts...);
}

/// The value of an optional that earlier steps must have set.
template <class Optional> auto &present(Optional &optional) {
  if (!optional)
    throw Error(Status::InternalError, "a part of the plan is missing");
  return *optional;
}

} // namespace conv
