#include "Numerics.h"

#include "conv/Problem/Elements.h"
#include "conv/Problem/Log.h"

#include <cmath>
#include <numeric>

namespace conv {
namespace {

enum NumericsBit : uint8_t { Report = 1, Warn = 2, Fail = 4, Abort = 8, Statistics = 16 };

struct Tally {
  int64_t nans = 0, infinities = 0;
  double sum = 0, least = INFINITY, most = -INFINITY;

  void add(double value) {
    nans += std::isnan(value) ? 1 : 0;
    infinities += std::isinf(value) ? 1 : 0;
    sum += value;
    least = std::fmin(least, value);
    most = std::fmax(most, value);
  }
};

} // namespace

static Tally scan(Device &device, const Tensor &tensor, const void *address) {
  Interval reach = tensor.reach();
  int64_t size = bytesOf(tensor.type);
  std::vector<std::byte> bytes((reach.high - reach.low + 1) * size);
  device.copyOut(bytes.data(), static_cast<const std::byte *>(address) + reach.low * size,
                 bytes.size());
  Tally tally;
  Extents index(tensor.rank(), 0);
  for (bool more = true; more; more = advance(index, tensor.extents)) {
    int64_t at = std::inner_product(index.begin(), index.end(), tensor.strides.begin(), -reach.low);
    tally.add(decode(tensor.type, &bytes[at * size]));
  }
  return tally;
}

void checkNumerics(Device &device, const Tensor &tensor, const void *address,
                   const std::string &name) {
  if (isInteger(tensor.type) || tensor.elements() == 0)
    return;
  uint64_t mask = Environment::get().numericsMask;
  Tally tally = scan(device, tensor, address);
  bool isAbnormal = tally.nans + tally.infinities > 0;
  std::string finding = concat(name, " has ", tally.nans, " NaN and ", tally.infinities,
                               " infinite among ", tensor.elements(), " elements");
  if ((mask & Statistics) != 0)
    finding += concat(", from ", tally.least, " to ", tally.most, " with a mean of ",
                      tally.sum / tensor.elements());
  if ((mask & Report) != 0 || (isAbnormal && (mask & Warn) != 0))
    writeLog("numerics", finding);
  // The library never ends its caller's process.
  if (isAbnormal && (mask & (Fail | Abort)) != 0)
    throw Error(Status::InternalError, "MIOPEN_CHECK_NUMERICS: ", finding);
}

} // namespace conv
