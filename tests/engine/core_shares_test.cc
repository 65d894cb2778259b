// How two cores pass from one task to the next, with no clock and no threads.

#include "engine/runtime/core_shares.h"

#include <gtest/gtest.h>

#include <array>

namespace tensoryard {
namespace {

class CoreHandover : public testing::Test {
 protected:
  using Claim = CoreShares::Claim;
  using Seconds = CoreShares::Seconds;

  // A busy tenant's `holder` has a core, and its `successor` has waited long enough to take that
  // core. Returns the successor's claim, and then that of another tenant's running task.
  std::array<Claim, 2> Assigned(Claim holder, Claim successor = {}) {
    holder.is_running = true;
    successor.waited = 2 * CoreShares::kLongestWait;
    std::array<Claim, 3> claims = {holder, successor, {.is_running = true, .held = kInABlock}};
    for (std::size_t i = 0; i < claims.size(); ++i) {
      claims[i].tenant = i < 2 ? &busy_ : &other_;
      claims[i].session_time = &times_[i];
    }
    CoreShares(2).Assign(claims);
    EXPECT_FALSE(claims[0].has_core);
    EXPECT_TRUE(claims[2].has_core);
    return {claims[1], claims[2]};
  }

  static constexpr Seconds kInABlock = 2 * CoreShares::kSlice;

 private:
  Account busy_{"busy"};
  Account other_{"other"};
  std::array<Seconds, 3> times_ = {};
};

TEST_F(CoreHandover, ASuccessorWaitsForTheEndOfABlock) {
  const auto [successor, other] = Assigned({.held = kInABlock});
  EXPECT_FALSE(successor.has_core);
  EXPECT_EQ(other.most_helpers, 0);
}

TEST_F(CoreHandover, NothingWaitsForALibraryCallOrAnOverdueBlock) {
  EXPECT_TRUE(Assigned({.held = kInABlock, .is_bound = true})[0].has_core);
  EXPECT_TRUE(Assigned({.held = Seconds(1)})[0].has_core);
}

TEST_F(CoreHandover, AShortSuccessorDoesNotWait) {
  EXPECT_TRUE(Assigned({.held = kInABlock}, {.is_short = true})[0].has_core);
}

}  // namespace
}  // namespace tensoryard
