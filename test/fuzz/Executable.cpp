#include "Fuzz.h"
#include "conv/Problem/Checksum.h"
#include "conv/Runtime/Device.h"

#include <cstring>

void conv::readBytes(const std::string &bytes) {
  // Half of the inputs get the right checksum and length, or none would reach the fields.
  constexpr size_t kChecksum = 16, kBody = 32;
  std::string file = bytes;
  if (file.size() >= kBody && checksumOf(bytes) % 2 == 0) {
    std::array<uint64_t, 2> words{checksumOf(file.substr(kBody)), file.size() - kBody};
    std::memcpy(&file[kChecksum], words.data(), sizeof words);
  }
  static const std::shared_ptr<Device> device = Device::open("cpu");
  device->load(Executable::deserialize(file));
}
