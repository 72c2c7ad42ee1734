/* Debian's LLVM and libstdc++ were compiled against glibc 2.36, and use a few things that 2.28
 * lacks. A release is linked with these in their place: see cmake/Portable.cmake. */
#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names. */

/* libstdc++ skips its atomics while this is true. */
char __wrap___libc_single_threaded = 0;

/* LLVM names its temporary files by it. */
uint32_t __wrap_arc4random(void) {
  uint32_t value = (uint32_t)getpid();
  (void)!getentropy(&value, sizeof value);
  return value;
}

double firstHypot(double x, double y);
__asm__(".symver firstHypot, hypot@GLIBC_2.2.5");
double __wrap_hypot(double x, double y) { return firstHypot(x, y); }

/* Only LLVM's timers ask, for a column that is off by default. */
struct mallinfo2 __wrap_mallinfo2(void) {
  struct mallinfo2 nothing;
  memset(&nothing, 0, sizeof nothing);
  return nothing;
}

/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */
