// Who gets the GPU. While the simulation holds its events, no kernel is seen to end.

#include <latch>

#include "engine/runtime/accelerator_shares.h"
#include "tests/simulated_cuda/simulation.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

// A step that keeps a worker of the GPU, as an op does that waits for a value.
class WaitsForTheGpu final : public Step {
 public:
  WaitsForTheGpu(std::latch& started, std::shared_future<void> proceed)
      : started_(started), proceed_(std::move(proceed)) {}

  absl::StatusOr<Demand> Prepare() override { return Demand{.only_launches = true}; }
  absl::Status Run(Streams& /*streams*/) override {
    started_.count_down();
    proceed_.wait();
    return absl::OkStatus();
  }
  void Fail(const absl::Status& error) override { ADD_FAILURE() << error; }

 private:
  std::latch& started_;
  const std::shared_future<void> proceed_;
};

class GpuShares : public Rig {
 protected:
  // A product of two vectors this long is estimated to be a long op.
  static constexpr std::int64_t kTerms = 16384;
  static constexpr int kPlaces = AcceleratorShares::kPlacesAlone;

  void SetUp() override {
    Rig::SetUp();
    stranger_ = Ok(engine_->OpenSession(engine_->AddTenant("stranger")));
    twos_ = Filled(4 * kTerms, 2);
    Ok(Sync(*session_));
    simulated_cuda::HoldEvents(true);
  }
  void TearDown() override {
    simulated_cuda::HoldEvents(false);
    twos_.reset();
    stranger_.reset();
    Rig::TearDown();
  }

  ValuePtr LongOp(Session& on) { return Queue(on, "matmul", {twos_, twos_})[0]; }
  ValuePtr ShortOp(Session& on) { return Queue(on, "dot", {twos_, twos_})[0]; }
  void ExpectRight(const Values& products) {
    simulated_cuda::HoldEvents(false);
    for (const ValuePtr& each : products) EXPECT_EQ(Get(each).values[0].real(), 4 * kTerms);
  }

  std::unique_ptr<Session> stranger_;
  ValuePtr twos_;
};

TEST_P(GpuShares, ASessionQueuesOnlySoManyLongOpsAndShortOnesPass) {
  Values products(2L * kPlaces);
  for (ValuePtr& each : products) each = LongOp(*session_);
  Queued(products[kPlaces - 1]);
  const auto neighbour = OpenSession();
  products.push_back(Queued(ShortOp(*neighbour)));
  EXPECT_FALSE(products[kPlaces]->ready());
  ExpectRight(products);
}

TEST_P(GpuShares, AStrangerPassesATenantWithManyBusySessions) {
  std::vector<std::unique_ptr<Session>> busy(2L * kPlaces);
  Values products;
  for (auto& session : busy) {
    session = OpenSession();
    products.push_back(LongOp(*session));
    if (std::ssize(products) <= kPlaces) Queued(products.back());
  }
  for (int i = 0; i < AcceleratorShares::kPlacesToCatchUp; ++i)
    products.push_back(Queued(LongOp(*stranger_)));
  products.push_back(LongOp(*stranger_));
  EXPECT_EQ(std::ranges::count_if(products, &Value::ready),
            kPlaces + AcceleratorShares::kPlacesToCatchUp);
  ExpectRight(products);
}

TEST_P(GpuShares, AnOpThatWaitsForAPlaceCanBeCancelledAlone) {
  Values products(kPlaces);
  for (ValuePtr& each : products) each = Queued(LongOp(*session_));
  const auto leaver = OpenSession();
  const ValuePtr cancelled = LongOp(*leaver);
  products.push_back(LongOp(*session_));
  leaver->CancelQueued();
  EXPECT_TRUE(Fails(Queued(cancelled)->get(), absl::StatusCode::kCancelled, "cancelled"));
  ExpectRight(products);
}

TEST_P(GpuShares, AStrangerGetsAWorkerThoughOneTenantHasThemAll) {
  std::vector<std::unique_ptr<Session>> busy(AcceleratorShares::kWorkers + 1);
  std::latch started(std::ssize(busy));
  std::promise<void> proceed;
  const std::shared_future<void> signal = proceed.get_future();
  for (auto& session : busy) {
    session = OpenSession();
    session->queue().Push(std::make_unique<WaitsForTheGpu>(started, signal));
    session->Pump();
  }
  started.wait();
  const ValuePtr own = ShortOp(*session_);
  ExpectRight({LongOp(*stranger_)});
  EXPECT_FALSE(own->ready());
  proceed.set_value();
  ExpectRight({own});
  for (const auto& session : busy) Ok(Sync(*session));
}

INSTANTIATE_TEST_SUITE_P(On, GpuShares, testing::Values("simulated_cuda"), DeviceLabel);

TEST(AcceleratorSharesTest, TheTenantAndThenTheSessionWithLeastTimeGoesFirst) {
  using Resource = AcceleratorShares::Resource;
  const Account busy("busy");
  const Account quiet("quiet");
  UsedTime::Seconds old_session{0.05};
  UsedTime::Seconds young_session{0.01};
  UsedTime::Seconds quiet_session{0.09};
  const std::array<AcceleratorShares::Claim, 3> claims = {
      {{&busy, &old_session, true}, {&busy, &young_session, true}, {&quiet, &quiet_session, true}}};
  const auto of_busy = std::span(claims).first(2);

  AcceleratorShares shares;
  const auto place = shares.Take({&busy, &old_session, Resource::kPlace});
  EXPECT_EQ(shares.Choose(of_busy), 1);
  EXPECT_EQ(shares.Choose(claims), 2);
  // Beside a rival that has had less time, a tenant has just one place.
  shares.Take({&quiet, &quiet_session, Resource::kPlace});
  EXPECT_EQ(shares.Choose(of_busy), std::nullopt);
  shares.Release(place);
  EXPECT_EQ(shares.Choose(of_busy), 1);
}

}  // namespace
}  // namespace tensoryard::test
