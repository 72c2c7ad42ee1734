#include "conv/Problem/HostLimits.h"

#include "conv/Problem/Error.h"

#include <cerrno>
#include <cstring>
#include <future>
#include <pthread.h>
#include <sys/mman.h>

namespace conv {

WritesMayFail::WritesMayFail() {
  sigset_t before;
  sigemptyset(&held);
  sigaddset(&held, SIGXFSZ);
  sigaddset(&held, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &held, &before);
  for (int number : {SIGXFSZ, SIGPIPE})
    if (sigismember(&before, number) == 1)
      sigdelset(&held, number);
}

WritesMayFail::~WritesMayFail() {
  int cause = errno;
  for (timespec noWait{}; sigtimedwait(&held, nullptr, &noWait) > 0;)
    continue;
  pthread_sigmask(SIG_UNBLOCK, &held, nullptr);
  errno = cause;
}

constexpr size_t kBytesToCompile = 64 << 20, kStackToCompile = 1 << 20;

static void checkRoomInMemory() {
  void *room =
      mmap(nullptr, kBytesToCompile, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED)
    throw Error(Status::AllocFailed, "out of memory: compiling needs ", kBytesToCompile >> 20,
                " MiB of address space, and the process has less left");
  munmap(room, kBytesToCompile);
}

/// False on a fiber's stack too, whose size is unknown.
static bool hasRoomOnStack() {
  thread_local const auto kStack = [] {
    std::pair<void *, size_t> stack;
    if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &stack.first, &stack.second);
      pthread_attr_destroy(&attributes);
    }
    return stack;
  }();
  uintptr_t left = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
                   reinterpret_cast<uintptr_t>(kStack.first);
  return left >= kStackToCompile && left <= kStack.second;
}

static void runOnRoomyThread(const std::function<void()> &work) {
  std::packaged_task<void()> task([&] {
    checkRoomInMemory();
    work();
  });
  auto start = [](void *given) -> void * {
    (*static_cast<decltype(task) *>(given))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 * kStackToCompile);
  pthread_t thread{};
  int failure = pthread_create(&thread, &attributes, start, &task);
  pthread_attr_destroy(&attributes);
  if (failure != 0)
    throw Error(Status::AllocFailed, "this thread's stack is too small to compile on, and ",
                "another thread cannot start: ", std::strerror(failure));
  pthread_join(thread, nullptr);
  task.get_future().get();
}

void runWithRoomToCompile(const std::function<void()> &work) {
  checkRoomInMemory();
  if (hasRoomOnStack())
    work();
  else
    runOnRoomyThread(work);
}

} // namespace conv
