// When the GPU compiles a kernel, and who waits for it.

#include "engine/cuda/kernel_cache.h"

#include "tests/simulated_cuda/simulation.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

using cuda::KernelCache;

// The name of a kernel that stores zeros. Each number of lanes gives a different kernel.
std::string KernelWithLanes(int lanes) {
  return absl::StrFormat("Storing<Walks<int, 1, 0>, Formula<0, 6, Constant<0, 6>>, %d, 1>", lanes);
}

class Compiling : public Rig {
 protected:
  void SetUp() override {
    simulated_cuda::Reset();
    Rig::SetUp();
  }
  void TearDown() override {
    simulated_cuda::HoldCompiler(false);
    Rig::TearDown();
  }

  std::int64_t KernelsCompiled() { return Ok(engine_->accelerator()->FinishCompiling()); }
};

TEST_P(Compiling, HappensOnceForEverySizeAndSession) {
  const auto other = OpenSession();
  Ok(Fetch(Queue(*session_, "negative", {Filled(kMiB)})[0]));
  Ok(Fetch(Queue(*other, "negative", {Queued(Filled(2 * kMiB))})[0]));
  EXPECT_EQ(KernelsCompiled(), 1);
  EXPECT_EQ(simulated_cuda::CallsTo("compile"), 1);
}

TEST_P(Compiling, DoesNotHoldUpAProgram) {
  simulated_cuda::HoldCompiler(true);
  const ValuePtr x = Queued(Filled(kMiB, 2));
  for (int round = 0; round < 2; ++round) {
    const ValuePtr sum = Queue(*session_, "sum", Queue(*session_, "negative", {x}))[0];
    EXPECT_EQ(Get(sum).values[0], Number(-0.5L * kMiB));
  }
  simulated_cuda::HoldCompiler(false);
  EXPECT_GE(KernelsCompiled(), 1);
}

TEST_P(Compiling, IsWorthItForSmallArraysOnlyInALoop) {
  const ValuePtr x = Put(Vector(DType::kFloat32, {1, -2, 3}));
  for (int round = 0; round <= KernelCache::kFewestAsks; ++round) {
    EXPECT_EQ(KernelsCompiled(), round < KernelCache::kFewestAsks ? 0 : 1);
    EXPECT_TRUE(Identical(Call("abs", {x}), Vector(DType::kFloat32, {1, 2, 3})));
  }
}

TEST_P(Compiling, IsAwaitedByTheSecondCallerWithVeryLargeArrays) {
  KernelCache cache(/*ordinal=*/0, /*architecture=*/90);
  simulated_cuda::HoldCompiler(true);
  EXPECT_EQ(Ok(cache.Ask(KernelWithLanes(1), KernelCache::kFewestAwaited)), nullptr);
  EXPECT_EQ(Ok(cache.Ask(KernelWithLanes(1), KernelCache::kFewestAwaited - 1)), nullptr);
  simulated_cuda::HoldCompiler(false);
  EXPECT_NE(Ok(cache.Ask(KernelWithLanes(1), KernelCache::kFewestAwaited)), nullptr);
}

TEST_P(Compiling, FailsOnlyThoseWhoWaitForIt) {
  KernelCache cache(/*ordinal=*/0, /*architecture=*/90);
  for (int round = 0; round < 2; ++round)
    EXPECT_EQ(Ok(cache.Ask("Missing", KernelCache::kFewestCompiled)), nullptr);
  EXPECT_FALSE(cache.Await("Missing").ok());
}

TEST_P(Compiling, DropsTheLongestUnusedKernelOnceItHasRun) {
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, 0), cudaSuccess);
  KernelCache cache(/*ordinal=*/0, /*architecture=*/90, /*capacity=*/2);
  cuda::FusedArgs nothing;
  nothing.count = 0;
  for (const int lanes : {1, 2, 1, 4, 1})
    Ok(Ok(cache.Await(KernelWithLanes(lanes)))->Launch(stream, 1, nothing));
  EXPECT_EQ(simulated_cuda::CallsTo("compile"), 3);
  EXPECT_EQ(simulated_cuda::CallsTo("kernel"), 3);
}

INSTANTIATE_TEST_SUITE_P(On, Compiling, testing::Values("simulated_cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test
