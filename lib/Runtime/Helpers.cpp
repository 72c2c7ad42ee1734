#include "Helpers.h"

#include <bit>
#include <chrono>
#include <thread>

namespace conv {

/// Layers follow each other within microseconds, so a thread spins briefly before it sleeps.
static void awaitChange(const std::atomic<uint32_t> &value, uint32_t old) {
  auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (value == old && std::chrono::steady_clock::now() < deadline)
    std::this_thread::yield();
  value.wait(old);
}

void Helpers::employ(uint32_t helpers) {
  if (employed == helpers)
    return;
  employed = helpers;
  employed.notify_all();
  try {
    for (uint32_t number = started; number < helpers; number = started)
      if (started.compare_exchange_strong(number, number + 1))
        std::thread([this, number] { serve(number); }).detach();
  } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch)
    // The process may have no more threads. Those that it has do all the work.
  }
}

void Helpers::serve(uint32_t number) {
  for (;;) {
    for (uint32_t count = employed; count <= number; count = employed)
      employed.wait(count);
    uint32_t seen = postings;
    for (uint64_t jobs = open; jobs != 0; jobs &= jobs - 1)
      visit(std::countr_zero(jobs));
    awaitChange(postings, seen);
  }
}

void Helpers::visit(int place) {
  Slot &slot = slots.at(place);
  ++slot.visitors;
  if ((open >> place & 1) != 0)
    slot.work(slot.job);
  if (--slot.visitors == 0)
    slot.visitors.notify_all();
}

void Helpers::run(uint32_t helpers, HostPool::Work work, void *job) {
  employ(helpers);
  uint64_t before = taken;
  while (!taken.compare_exchange_weak(before, before | (before + 1))) {
  }
  size_t place = std::countr_one(before);
  if (place == slots.size())
    return work(job);

  uint64_t bit = uint64_t{1} << place;
  Slot &slot = slots.at(place);
  slot.work = work;
  slot.job = job;
  open |= bit;
  ++postings;
  postings.notify_all();
  work(job);
  open &= ~bit;
  while (uint32_t left = slot.visitors)
    awaitChange(slot.visitors, left);
  taken &= ~bit;
}

} // namespace conv
