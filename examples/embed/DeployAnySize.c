/* Runs one saved executable at the lengths that its arguments give, linked to the runtime library
 * alone. The file comes from
 *
 *   conv-driver conv -c 1 -k 1 -_ 1 -x 3 -F 1 --target cpu --shapes any \
 *       --emit executable --output layer.convexe */
#include "conv-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

static void check(ConvStatus status) {
  if (status == ConvStatusSuccess)
    return;
  fprintf(stderr, "error %d: %s\n", status, convGetLastError());
  exit(1);
}

static void runAt(const ConvExecutable *executable, int64_t length) {
  int64_t sizes[] = {1, length}, bytes = 0;
  check(convGetSizedWorkspace(executable, sizes, 2, &bytes));

  _Alignas(16) float w[] = {1, 10, 100};
  float *x = calloc(length, sizeof *x), *y = calloc(length - 2, sizeof *y);
  for (int64_t i = 0; i < length; ++i)
    x[i] = (float)(i % 10);
  void *workspace = malloc(bytes), *buffers[] = {x, w, y};
  check(convRunSized(executable, sizes, 2, NULL, buffers, 3, workspace, bytes, NULL));
  printf("from %g to %g\n", y[0], y[length - 3]);

  free(workspace);
  free(y);
  free(x);
}

int main(int argc, char **argv) {
  static char saved[1 << 20];
  size_t count = fread(saved, 1, sizeof saved, stdin);

  ConvDevice *device = NULL;
  ConvExecutable *executable = NULL;
  check(convOpenDevice("cpu", 0, &device));
  check(convLoadExecutable(device, saved, count, &executable));
  for (int i = 1; i < argc; ++i)
    runAt(executable, strtoll(argv[i], NULL, 10));

  convDestroyExecutable(executable);
  convCloseDevice(device);
  return 0;
}
