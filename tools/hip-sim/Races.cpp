#include "Races.h"

#include "conv/Problem/Error.h"

#include <cstring>

namespace conv::sim {

constexpr uint8_t kSeveral = 0x7f, kWritten = 0x80;

static bool races(uint8_t state, uint8_t user, bool isStore) {
  return (isStore ? state != 0 : state >= kWritten) & ((state & kSeveral) != user);
}

void RaceDetector::refuseAccess(uint8_t user, uint32_t address, bool isStore) const {
  while (!races(users.at(address), user, isStore))
    ++address;
  int other = users[address] & kSeveral;
  refuse("a race on the LDS: wave ", user - 1, isStore ? " writes" : " reads", " byte ", address,
         ", which ", other == kSeveral ? "another wave" : concat("wave ", other - 1),
         users[address] >= kWritten ? " has written" : " has read", " since the last barrier");
}

/// A lane's bytes are handled at once, as one vector of the host.
template <int Bytes, bool IsStore>
void RaceDetector::accessEach(uint8_t user, const Lanes<uint32_t> &addresses, uint64_t lanes) {
  forEachLane(lanes, [&](int lane) {
    using States = uint8_t __attribute__((vector_size(16)));
    States states{}, mine = user - States{};
    std::memcpy(&states, &users[addresses[lane]], Bytes);
    States isForeign = (states != 0) & ((states & kSeveral) != mine);
    if (auto any = std::bit_cast<std::array<uint64_t, 2>>(IsStore ? isForeign
                                                                  : isForeign & states & kWritten);
        (any[0] | any[1]) != 0)
      refuseAccess(user, addresses[lane], IsStore);
    states = IsStore ? mine | kWritten : states | mine | (isForeign & kSeveral);
    std::memcpy(&users[addresses[lane]], &states, Bytes);
  });
}

void RaceDetector::access(int wave, const Lanes<uint32_t> &addresses, uint64_t lanes, int bytes,
                          bool isStore) {
  auto user = static_cast<uint8_t>(wave + 1);
  [&]<int... Sizes>(std::integer_sequence<int, Sizes...>) {
    ((bytes != Sizes ? void()
      : isStore      ? accessEach<Sizes, true>(user, addresses, lanes)
                     : accessEach<Sizes, false>(user, addresses, lanes)),
     ...);
  }(std::integer_sequence<int, 1, 2, 4, 8, 12, 16>());
}

} // namespace conv::sim
