#include "conv-run/Npy.h"

#include "Fuzz.h"
#include "conv/Problem/Convolution.h"

void conv::readBytes(const std::string &bytes) {
  ElementType type = bytes.size() % 4 == 3 ? ElementType::I8 : ElementType::BF16;
  parseNpy(bytes, {NumberType::of(type), {kDynamic, 3}});
}
