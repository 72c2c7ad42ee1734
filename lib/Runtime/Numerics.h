// The scan for NaN and infinity that MIOPEN_CHECK_NUMERICS asks for.
#pragma once

#include "conv/Runtime/Device.h"

namespace conv {

/// Reads the tensor at `address`, and reports, warns or fails as the variable says.
void checkNumerics(Device &device, const Tensor &tensor, const void *address,
                   const std::string &name);

} // namespace conv
