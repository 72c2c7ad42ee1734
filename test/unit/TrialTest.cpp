// The check must fail on wrong results, or no execution test means anything.
#include "conv/Trial/Trial.h"
#include "Support.h"
#include "conv/JIT/Compiler.h"

namespace conv {

/// Checks the code of the line `compiled` as if it were that of `claimed`.
static std::string faultOf(const std::string &claimed, const std::string &compiled) {
  constexpr std::string_view kCommon = "conv -n 2 -c 4 -H 8 -W 8 -k 4 -p 1 -q 1 -F 1 ";
  std::shared_ptr<Device> device = Device::open("cpu");
  Executable code =
      compile(sourceOf(callsOf(concat(kCommon, compiled)).front()), "", {{}, device->target()});
  Call call = callsOf(concat(kCommon, claimed)).front();
  double bound = errorBound(call, Math(), Algorithm::ImplicitGEMM);
  return Trial(call, *device).verify(*device->load(code), bound).fault;
}

TEST(Trial, PassesTheRightCode) { EXPECT_EQ(faultOf("", ""), ""); }
TEST(Trial, CatchesASmallError) {
  EXPECT_TRUE(faultOf("", "--alpha 1.0001").starts_with("the error is"));
}
TEST(Trial, CatchesUnwrittenOutputs) { EXPECT_NE(faultOf("", "-n 1"), ""); }
TEST(Trial, CatchesAReadOfTheOldOutput) { EXPECT_NE(faultOf("", "--beta 1e-30"), ""); }

TEST(Trial, CatchesAWritePastTheEnd) {
  EXPECT_EQ(faultOf("-n 1 -k 1", "-n 1 -k 1 --pad_high_h 2"),
            "8 elements outside the result were written");
}

} // namespace conv
