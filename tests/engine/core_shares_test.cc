// How two cores pass from one task to the next, with no clock and no threads.

#include "engine/runtime/core_shares.h"

#include <gtest/gtest.h>

#include <array>
#include <vector>

namespace tensoryard {
namespace {

class CoreHandover : public testing::Test {
 protected:
  using Claim = CoreShares::Claim;
  using Seconds = CoreShares::Seconds;

  // A busy tenant's task has had a core for `held`, and its `successor` has waited long enough to
  // take that core. Returns the successor's claim, and then that of the other tenant's task.
  std::array<Claim, 2> Assigned(Seconds held, Claim successor) {
    successor.tenant = &busy_;
    successor.session_time = &times_[1];
    successor.waited = 2 * CoreShares::kLongestWait;
    std::vector<Claim> claims = {Running(busy_, times_[0], held), successor,
                                 Running(other_, times_[2], held)};
    CoreShares(2).Assign(claims);
    EXPECT_FALSE(claims[0].has_core);
    EXPECT_TRUE(claims[2].has_core);
    return {claims[1], claims[2]};
  }

  static constexpr Seconds kInABlock = 2 * CoreShares::kSlice;
  static constexpr Seconds kInALibraryCall{5};

 private:
  static Claim Running(const Account& tenant, Seconds& time, Seconds held) {
    return {.tenant = &tenant,
            .session_time = &time,
            .has_started = true,
            .is_running = true,
            .held = held};
  }

  Account busy_{"busy"};
  Account other_{"other"};
  std::array<Seconds, 3> times_ = {};
};

TEST_F(CoreHandover, ASuccessorWaitsForTheEndOfABlock) {
  for (const bool has_started : {false, true}) {
    const auto [successor, other] = Assigned(kInABlock, {.has_started = has_started});
    EXPECT_FALSE(successor.has_core);
    EXPECT_EQ(other.most_helpers, 0);
  }
}

TEST_F(CoreHandover, OnlyANewTaskWaitsForALibraryCall) {
  EXPECT_FALSE(Assigned(kInALibraryCall, {})[0].has_core);
  EXPECT_TRUE(Assigned(kInALibraryCall, {.has_started = true})[0].has_core);
}

TEST_F(CoreHandover, AShortTaskWaitsForNothing) {
  EXPECT_TRUE(Assigned(kInABlock, {.is_short = true})[0].has_core);
}

}  // namespace
}  // namespace tensoryard
