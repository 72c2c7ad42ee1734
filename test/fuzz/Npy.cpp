#include "conv-run/Npy.h"

#include "Fuzz.h"

void conv::readBytes(const std::string &bytes) {
  HostTensor tensor(
      Tensor::packed(bytes.size() % 4 == 3 ? ElementType::I8 : ElementType::F16, {2, 3}, {0, 1}));
  parseNpy(bytes, tensor);
}
