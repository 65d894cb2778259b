// Shared passes on the GPU. While the simulation holds its kernels, a pass seems to be running.

#include <thread>

#include "engine/backend/thresholds.h"
#include "tests/simulated_cuda/simulation.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

class GpuPasses : public Rig {
 protected:
  // One starts a pass, and the others are more than the next pass can take.
  static constexpr int kSessions = 11;

  void SetUp() override {
    were_low_ = thresholds_are_low.exchange(true);
    Rig::SetUp();
    if (IsSkipped()) return;
    for (int i = 0; i < kSessions; ++i) sessions_.push_back(OpenSession());
  }
  void TearDown() override {
    simulated_cuda::HoldKernels(false);
    Forget();
    sessions_.clear();
    Rig::TearDown();
    thresholds_are_low = were_low_;
  }

  void Forget() {
    matrix_.reset();
    vectors_.clear();
    alone_.clear();
  }

  void Prepare(DType dtype, const Shape& shape, Layout layout) {
    Prepare(Put(Random(dtype, shape), layout));
  }

  // Makes a vector for each session, and takes their products one at a time.
  void Prepare(const ValuePtr& matrix) {
    Forget();
    matrix_ = Queued(matrix);
    const auto [dtype, shape] = matrix_->get()->type();
    const DType of_sums = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
    for (int i = 0; i < kSessions; ++i) {
      vectors_.push_back(Put(Random(of_sums, {shape[1]})));
      alone_.push_back(Call("gemv", {matrix_, vectors_[i]}));
    }
    const std::int64_t before = simulated_cuda::CallsTo("kernel");
    Get(Multiply(0));
    kernels_per_pass_ = simulated_cuda::CallsTo("kernel") - before;
  }

  ValuePtr Multiply(int i) { return Queue(*sessions_[i], "gemv", {matrix_, vectors_[i]})[0]; }

  // Starts a pass, and asks for all the other products while it runs.
  Values CrowdBehindAPass() {
    simulated_cuda::HoldKernels(true);
    const std::int64_t waits = simulated_cuda::CallsTo("synchronize");
    Values products = {Queued(Multiply(0))};
    for (int i = 1; i < kSessions; ++i) products.push_back(Multiply(i));
    // Each waits for its own stream just before it joins.
    while (simulated_cuda::CallsTo("synchronize") < waits + kSessions - 1)
      std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return products;
  }

  // Reads the latest first, since only a wait makes the simulation run the leader's kernels.
  void ExpectLoneBits(const Values& products, int except = -1) {
    simulated_cuda::HoldKernels(false);
    for (int i = kSessions - 1; i >= 0; --i) {
      if (i == except) continue;
      EXPECT_TRUE(Identical(Get(products[i]), alone_[i])) << "product " << i;
    }
  }

  std::vector<std::unique_ptr<Session>> sessions_;
  ValuePtr matrix_;
  Values vectors_;
  std::vector<Array> alone_;
  std::int64_t kernels_per_pass_ = 0;
  bool were_low_ = false;
};

class HeldGpuPasses : public GpuPasses {};

TEST_P(GpuPasses, ProductsAskedForTogetherHaveTheirLoneBits) {
  // On a real GPU, a pass must last long enough for others to come.
  const std::int64_t side = GetParam() == "cuda" ? 8200 : 200;
  for (const Layout layout : {Layout::kDense, Layout::kColumnMajor}) {
    const Values strips(side / 40, Put(Random(DType::kFloat32, {40, side})));
    const ValuePtr rows = Queue(*session_, "concat", strips)[0];
    Prepare(layout == Layout::kDense ? rows : Queue(*session_, "permute_dims", {rows})[0]);
    Values products(kSessions);
    for (int round = 0; round < 10; ++round) {
      for (int i = 0; i < kSessions; ++i) products[i] = Multiply(i);
      ExpectLoneBits(products);
    }
  }
}

TEST_P(HeldGpuPasses, ThoseThatWaitGoTogetherWithTheirLoneBits) {
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kInt8}) {
    for (const Shape& shape : {Shape{40, 72}, Shape{3, 2101}}) {
      for (const Layout layout : {Layout::kDense, Layout::kColumnMajor, Layout::kPadded}) {
        SCOPED_TRACE(absl::StrCat(TensorType{dtype, shape}, " in layout ", layout));
        Prepare(dtype, shape, layout);
        // A thread that is held up on its way to join makes a pass of its own.
        std::int64_t passes = 0;
        for (int attempt = 0; attempt < 50 && passes != 3; ++attempt) {
          const std::int64_t before = simulated_cuda::CallsTo("kernel");
          ExpectLoneBits(CrowdBehindAPass());
          passes = (simulated_cuda::CallsTo("kernel") - before) / kernels_per_pass_;
        }
        EXPECT_EQ(passes, 3);
      }
    }
  }
}

TEST_P(HeldGpuPasses, ASessionsOwnLoopAndUnlikeProductsDoNotWait) {
  Prepare(DType::kFloat32, {40, 72}, Layout::kDense);
  const ValuePtr other = Put(Random(DType::kFloat32, {40, 72}));
  const Attributes doubled = {{"alpha", 2.0}};
  const Array of_other = Call("gemv", {other, vectors_[1]});
  const Array twice = Call("gemv", {matrix_, vectors_[2]}, doubled);
  simulated_cuda::HoldKernels(true);
  const Values products = {
      Queued(Multiply(0)), Queued(Multiply(0)),
      Queued(Queue(*sessions_[1], "gemv", {other, vectors_[1]})[0]),
      Queued(Queue(*sessions_[2], "gemv", {matrix_, vectors_[2]}, doubled)[0])};
  simulated_cuda::HoldKernels(false);
  EXPECT_TRUE(Identical(Get(products[1]), alone_[0]));
  EXPECT_TRUE(Identical(Get(products[2]), of_other));
  EXPECT_TRUE(Identical(Get(products[3]), twice));
}

TEST_P(HeldGpuPasses, ACancelTouchesNoOtherSession) {
  Prepare(DType::kFloat32, {3, 2101}, Layout::kDense);
  for (int leaver = 0; leaver < kSessions; ++leaver) {
    const Values products = CrowdBehindAPass();
    sessions_[leaver]->CancelQueued();
    ExpectLoneBits(products, leaver);
    Sync(*sessions_[leaver]).IgnoreError();
  }
}

TEST_P(HeldGpuPasses, WithoutMemoryForAllEachGoesAlone) {
  Prepare(DType::kFloat32, {3, 2101}, Layout::kDense);
  const auto has_failed = [](const ValuePtr& product) { return !Queued(product)->get().ok(); };
  Values products;
  // The fault can also strike a thread that was held up, and is alone already.
  for (int attempt = 0; attempt < 20; ++attempt) {
    products = CrowdBehindAPass();
    simulated_cuda::Inject(simulated_cuda::Fault::kOutOfMemory);
    simulated_cuda::HoldKernels(false);
    if (std::ranges::count_if(products, has_failed) == 0) break;
  }
  ExpectLoneBits(products);
  EXPECT_FALSE(simulated_cuda::IsPending(simulated_cuda::Fault::kOutOfMemory));
}

INSTANTIATE_TEST_SUITE_P(On, GpuPasses, testing::Values("simulated_cuda", "cuda"), DeviceLabel);
INSTANTIATE_TEST_SUITE_P(On, HeldGpuPasses, testing::Values("simulated_cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test
