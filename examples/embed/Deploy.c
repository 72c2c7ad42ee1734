/* Runs a saved executable, linked to the runtime library alone. The file comes from
 *
 *   conv-driver conv -n 1 -c 1 -k 1 -_ 1 -W 4 -x 3 -q 1 -F 1 --target cpu \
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

int main(void) {
  static char saved[1 << 20];
  size_t count = fread(saved, 1, sizeof saved, stdin);

  ConvDevice *device = NULL;
  ConvExecutable *executable = NULL;
  check(convOpenDevice("cpu", 0, &device));
  check(convLoadExecutable(device, saved, count, &executable));

  _Alignas(16) float x[] = {1, 2, 3, 4}, w[] = {1, 10, 100}, y[4];
  int64_t bytes = convWorkspaceBytes(executable);
  void *workspace = malloc(bytes), *buffers[] = {x, w, y};
  check(convRun(executable, buffers, 3, workspace, bytes, NULL));
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);

  free(workspace);
  convDestroyExecutable(executable);
  convCloseDevice(device);
  return 0;
}
