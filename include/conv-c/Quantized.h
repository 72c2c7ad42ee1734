/* Quantized convolutions, as ONNX's ConvInteger and QLinearConv define them. Link with -lconvopt.
 *
 *   sum = bias + the convolution of (x - x's zero point) with (w - w's zero point)
 *
 * Padding holds x's zero point, and so adds nothing. The type of y says what is stored:
 *
 *   ConvI32  sum
 *   ConvF32  sum * scale
 *   ConvI8   sum * scale rounded to the nearest even integer, plus y's zero point, saturated */
#ifndef CONV_C_QUANTIZED_H
#define CONV_C_QUANTIZED_H

#include "conv-c/Conv.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How the bytes of a ConvI8 tensor are read. */
typedef struct ConvQuantization {
  int isUnsigned;
  /* 0, 1, or for w one for each filter. They are packed bytes of the tensor's own type, in a buffer
   * that is read at each run. */
  int64_t zeroPoints;
} ConvQuantization;

/* `problem` is a forward one on ConvI8, with no blend. Its bias, if it has one, is ConvI32. It has
 * a scale unless y is ConvI32. convRun then takes those that exist of: x, w, the bias, the scale,
 * the zero points of x, of w and of y, and y. */
ConvStatus convCompileQuantized(const ConvDevice *device, const ConvProblem *problem,
                                ConvQuantization x, ConvQuantization w, ConvQuantization y,
                                const ConvOptions *options, ConvExecutable **executable);

#ifdef __cplusplus
}
#endif

#endif /* CONV_C_QUANTIZED_H */
