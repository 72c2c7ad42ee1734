// Calls on a host's buffers, whose strides were not known when the executable was compiled.
#include "conv/Problem/Convolution.h"
#include "conv/Problem/Elements.h"
#include "conv/Problem/Error.h"
#include "conv/Runtime/BoundCalls.h"
#include "conv/Runtime/HostCall.h"

#include <cstring>
#include <numeric>

namespace conv {
namespace {

struct StridedBuffer {
  std::byte *start;
  std::span<const int64_t> strides;

  bool suits(const Tensor &parameter) const {
    for (size_t dim = 0; dim < parameter.rank(); ++dim)
      if (parameter.extents[dim] > 1 && strides[dim] != parameter.strides[dim])
        return false;
    return reinterpret_cast<uintptr_t>(start) % parameter.alignment == 0;
  }

  void copyTo(const StridedBuffer &other, const Tensor &parameter) const {
    int64_t size = bytesOf(parameter.type);
    Extents index(parameter.rank(), 0);
    auto at = [&](const StridedBuffer &buffer) {
      return buffer.start +
             size * std::inner_product(index.begin(), index.end(), buffer.strides.begin(), 0L);
    };
    for (bool more = parameter.elements() > 0; more; more = advance(index, parameter.extents))
      std::memcpy(at(other), at(*this), size);
  }
};

/// The host's buffer, and the copy that the executable works on.
struct Detour {
  int64_t place;
  StridedBuffer given;
  std::vector<std::byte> memory;
  StridedBuffer copy;
};

} // namespace

void callWithStrides(const LoadedExecutable &code, std::span<void *const> buffers,
                     std::span<const int64_t> shapes) {
  const Executable &executable = code.executable;
  std::vector<void *> addresses(buffers.begin(), buffers.end());
  std::vector<Detour> detours;
  for (size_t place = 0; place < std::min(buffers.size(), executable.parameters.size()); ++place) {
    const Tensor &parameter = executable.parameters[place];
    size_t rank = parameter.rank();
    if (shapes.size() < 2 * rank || !std::ranges::equal(shapes.first(rank), parameter.extents))
      refuse("buffer ", place, " must have the extents ", describe(parameter.extents));
    StridedBuffer given{static_cast<std::byte *>(buffers[place]), shapes.subspan(rank, rank)};
    shapes = shapes.subspan(2 * rank);
    if (!given.start || given.suits(parameter))
      continue;
    if (currentBinding() && sharedDevice(executable.target).target().isGpu())
      refuse("buffer ", place, " is in a GPU's memory, so it must have the strides (",
             join(parameter.strides, ", "), ") and be aligned to ", parameter.alignment, " bytes");
    Interval reach = parameter.reach() * bytesOf(parameter.type);
    int64_t origin = roundUp(-reach.low, kFullAlignment);
    Detour &detour = detours.emplace_back(Detour{static_cast<int64_t>(place), given});
    detour.memory.resize(origin + reach.high + bytesOf(parameter.type));
    detour.copy = {detour.memory.data() + origin, parameter.strides};
    addresses[place] = detour.copy.start;
    if (detour.place < executable.arguments)
      given.copyTo(detour.copy, parameter);
  }
  callForHost(code, addresses);
  for (const Detour &detour : detours)
    if (std::ranges::count(executable.results, detour.place) > 0)
      detour.copy.copyTo(detour.given, executable.parameters[detour.place]);
}

} // namespace conv
