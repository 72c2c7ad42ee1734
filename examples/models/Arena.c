/* The allocator of a module that was lowered with use-generic-functions: it hands out parts of one
 * block of device memory. All work is on one stream, so a part that is freed can be taken at once.
 */
#include <stdio.h>
#include <stdlib.h>

enum { MostParts = 1024, Alignment = 256 };

static struct {
  char *start;
  size_t bytes;
  int isTaken;
} parts[MostParts];
static int count;
static char *unused, *end;

void useArena(char *start, size_t bytes) {
  count = 0;
  unused = start;
  end = start + bytes;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): upstream's name. */
void *_mlir_memref_to_llvm_alloc(size_t bytes) {
  bytes = (bytes + Alignment - 1) / Alignment * Alignment;
  int part = 0;
  while (part < count && (parts[part].isTaken || parts[part].bytes != bytes))
    ++part;
  if (part == count) {
    if (count == MostParts || bytes > (size_t)(end - unused)) {
      fprintf(stderr, "the arena has no room for %zu more bytes\n", bytes);
      abort();
    }
    parts[count].start = unused;
    parts[count++].bytes = bytes;
    unused += bytes;
  }
  parts[part].isTaken = 1;
  return parts[part].start;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): upstream's name. */
void _mlir_memref_to_llvm_free(void *start) {
  for (int part = 0; part < count; ++part)
    if (parts[part].start == start)
      parts[part].isTaken = 0;
}
