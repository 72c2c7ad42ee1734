/* The C API from C: a 1-D convolution with a bias, on the CPU. */
#include "conv-c/Conv.h"

#include <stdio.h>
#include <stdlib.h>

static void check(ConvStatus status) {
  if (status == ConvStatusSuccess)
    return;
  fprintf(stderr, "error %d: %s\n", status, convGetLastError());
  exit(1);
}

int main(void) {
  float x[] = {1, 2, 3, 4}, w[] = {1, 10, 100}, bias[] = {0.5F}, y[4];
  int64_t image[] = {1, 1, 4}, filter[] = {1, 1, 3}, channels[] = {1};

  ConvProblem *problem = NULL;
  check(convCreateProblem(ConvForward, 1, &problem));
  check(convSetPaddingMode(problem, ConvPaddingSame));
  check(convSetTensor(problem, ConvOperandX, ConvF32, image, NULL, sizeof(float)));
  check(convSetTensor(problem, ConvOperandW, ConvF32, filter, NULL, sizeof(float)));
  check(convSetTensor(problem, ConvOperandBias, ConvF32, channels, NULL, sizeof(float)));
  check(convSetTensor(problem, ConvOperandY, ConvF32, image, NULL, sizeof(float)));

  ConvDevice *device = NULL;
  ConvExecutable *executable = NULL;
  check(convOpenDevice("cpu", 0, &device));
  check(convCompile(device, problem, NULL, &executable));

  int64_t bytes = convWorkspaceBytes(executable);
  void *workspace = malloc(bytes), *buffers[] = {x, w, bias, y};
  check(convRun(executable, buffers, 4, workspace, bytes, NULL));
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);

  free(workspace);
  convDestroyExecutable(executable);
  convCloseDevice(device);
  convDestroyProblem(problem);
  return y[0] == 210.5F && y[1] == 321.5F && y[2] == 432.5F && y[3] == 43.5F ? 0 : 1;
}
