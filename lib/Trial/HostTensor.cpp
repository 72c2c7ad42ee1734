#include "conv/Trial/HostTensor.h"

#include "conv/Problem/Error.h"
#include "conv/Runtime/ThreadPool.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <random>

namespace conv {

int64_t HostTensor::bytesFor(const Tensor &tensor) {
  Interval reach = tensor.reach();
  return saturatingMultiply(reach.high - reach.low + 1, bytesOf(tensor.type));
}

static std::span<const float> everyValueOf(ElementType type) {
  static std::mutex turn;
  static std::map<ElementType, std::vector<float>> tables;
  std::scoped_lock lock(turn);
  std::vector<float> &values = tables[type];
  for (size_t bits = values.size(); bytesOf(type) <= 2 && bits >> 8 * bytesOf(type) == 0; ++bits)
    values.push_back(static_cast<float>(decode(type, reinterpret_cast<const std::byte *>(&bits))));
  return values;
}

HostTensor::HostTensor(Tensor described, int64_t guardBytes)
    : tensor(std::move(described)), size(bytesOf(tensor.type)),
      valuesByBits(everyValueOf(tensor.type)) {
  Interval reach = tensor.reach();
  int64_t aligned = std::max(tensor.alignment, kFullAlignment);
  origin = roundUp(guardBytes - reach.low * size, aligned) + tensor.alignment % aligned;
  bytes.resize(origin + (reach.high + 1) * size + guardBytes);
}

int64_t HostTensor::offsetOf(std::span<const int64_t> index) const {
  int64_t offset = 0, block = tensor.channelBlock;
  for (size_t dim = 0; dim < index.size(); ++dim)
    offset += dim == 1 && block > 1 ? index[1] / block * tensor.strides[1] + index[1] % block
                                    : index[dim] * tensor.strides[dim];
  return offset;
}

std::string_view HostTensor::content() const {
  return {reinterpret_cast<const char *>(bytes.data()) + origin + tensor.reach().low * size,
          static_cast<size_t>(bytesFor(tensor))};
}

void HostTensor::setContent(std::string_view given) {
  if (std::ssize(given) != bytesFor(tensor))
    refuse("it has ", given.size(), " bytes, but the tensor takes ", bytesFor(tensor));
  std::ranges::copy(std::as_bytes(std::span(given)),
                    bytes.begin() + origin + tensor.reach().low * size);
}

/// Calls `visit` on pieces of [0, count), on all threads.
static void inPieces(int64_t count, const std::function<void(int64_t, int64_t)> &visit) {
  constexpr int64_t kPiece = 1 << 18;
  parallelFor(ceilDiv(count, kPiece),
              [&](int64_t piece) { visit(piece * kPiece, std::min((piece + 1) * kPiece, count)); });
}

void HostTensor::randomize(uint64_t seed) {
  // Drawing from a pool of rounded values is much faster than rounding each draw.
  constexpr size_t kPoolSize = 4096;
  std::vector<std::byte> pool(kPoolSize * size);
  std::mt19937_64 source(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (size_t i = 0; i < kPoolSize; ++i) {
    double value = uniform(source);
    encode(tensor.type, isInteger(tensor.type) ? std::floor(128 * value) : value, &pool[i * size]);
  }
  inPieces(capacity(), [&](int64_t first, int64_t end) {
    std::mt19937_64 picks(seed << 40 ^ first);
    for (int64_t i = first; i < end; ++i)
      std::memcpy(&bytes[i * size], &pool[picks() % kPoolSize * size], size);
  });
}

constexpr int32_t kIntegerPoison = 0x7f7f7f7f;

void HostTensor::poison() {
  std::ranges::fill(bytes, std::byte(isInteger(tensor.type) ? 0x7f : 0xff));
}

int64_t HostTensor::countPoison() const {
  std::atomic<int64_t> total = 0;
  inPieces(capacity(), [&](int64_t first, int64_t end) {
    int64_t count = 0;
    for (int64_t i = first; i < end; ++i) {
      double value = decode(tensor.type, &bytes[i * size]);
      count += isInteger(tensor.type) ? value == kIntegerPoison : !std::isfinite(value);
    }
    total += count;
  });
  return total;
}

void *HostTensor::upload(Device &device) {
  if (!onDevice)
    onDevice = device.allocate(std::ssize(bytes));
  if (!bytes.empty())
    device.copyIn(onDevice.get(), bytes.data(), bytes.size());
  return onDevice.get() + origin;
}

void HostTensor::download(Device &device) {
  if (!bytes.empty())
    device.copyOut(bytes.data(), onDevice.get(), bytes.size());
}

void checkMemory(const Device &device, const std::vector<Tensor> &tensors, int64_t workspaceBytes) {
  int64_t needed = workspaceBytes;
  for (const Tensor &tensor : tensors)
    needed = saturatingAdd(needed, HostTensor::bytesFor(tensor));
  auto check = [](std::string_view where, int64_t wanted, int64_t available) {
    if (wanted > available)
      throw Error(Status::AllocFailed, "the tensors and the workspace take ", wanted,
                  " bytes, but ", where, " has ", available);
  };
  bool isGpu = device.target().isGpu();
  check("the device", needed, device.freeBytes());
  check("the host, which keeps a copy of them,", saturatingMultiply(needed, isGpu ? 1 : 2),
        Target::parse("cpu").maxAllocation);
}

} // namespace conv
