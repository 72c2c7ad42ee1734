// Working within the limits of the host's process, which must outlive whatever fails here.
#pragma once

#include <csignal>
#include <functional>
#include <memory>

namespace conv {

/// While it lives, this thread's writes past the limit on file sizes, or into a closed pipe, fail
/// with an error instead of a signal.
class WritesMayFail {
public:
  WritesMayFail();
  WritesMayFail(const WritesMayFail &) = delete;
  WritesMayFail &operator=(const WritesMayFail &) = delete;
  ~WritesMayFail();

private:
  /// Those that the host had not blocked itself.
  sigset_t held{};
};

/// LLVM ends the process if it runs out of memory or of stack. So this refuses to start `work` if
/// memory is short, and runs it on another thread if this one's stack is.
void runWithRoomToCompile(const std::function<void()> &work);

/// The same for work with a result.
template <class Work> auto withRoomToCompile(const Work &work) {
  using Result = decltype(work());
  std::unique_ptr<Result> result;
  runWithRoomToCompile([&] { result = std::make_unique<Result>(work()); });
  return std::move(*result);
}

} // namespace conv
