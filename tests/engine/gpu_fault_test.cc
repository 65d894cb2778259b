// What only the simulated GPU can show: faults, and which routines ran.

#include <cstring>

#include "engine/cuda/kernel_cache.h"
#include "tests/simulated_cuda/simulation.h"
#include "tests/support/factors.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

using simulated_cuda::CallsTo;
using simulated_cuda::Fault;
using simulated_cuda::Inject;

class Simulation : public Rig {
 protected:
  void SetUp() override {
    simulated_cuda::Reset();
    Rig::SetUp();
  }
  void TearDown() override {
    simulated_cuda::Reset();
    Rig::TearDown();
  }

  // 2x + 2x, with the first sum made by another session, whose operand is then dropped.
  testing::AssertionResult SumAcrossSessionsIsRight(std::optional<Fault> bug) {
    const ValuePtr x = Put(Vector(DType::kFloat32, {1, 2}));
    const auto writer = OpenSession();
    ValuePtr shared = Queued(Queue(*writer, "add", {x, x})[0]);
    if (bug == Fault::kWaitIsSkipped) Inject(*bug);
    const ValuePtr result = Queued(Queue(*session_, "add", {shared, shared})[0]);
    if (bug == Fault::kFreeComesEarly) {
      Ok(Sync(*writer));
      Inject(*bug);
    }
    if (bug != Fault::kWaitIsSkipped) shared.reset();
    return Identical(Get(result), Vector(DType::kFloat32, {4, 8}));
  }

  void ExpectGoodSvd(const Shape& shape) {
    const Array a = Random(DType::kFloat64, shape);
    ExpectSvdOf(a, Ok(TryCall("svd", {Put(a)})));
  }
};

TEST_P(Simulation, AMissingWaitGivesAWrongAnswer) {
  EXPECT_TRUE(SumAcrossSessionsIsRight(std::nullopt));
  EXPECT_FALSE(SumAcrossSessionsIsRight(Fault::kWaitIsSkipped));
}

TEST_P(Simulation, AnEarlyFreeGivesAWrongAnswer) {
  EXPECT_FALSE(SumAcrossSessionsIsRight(Fault::kFreeComesEarly));
}

TEST_P(Simulation, AHostReadOfDeviceMemoryCrashes) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Streams& streams = session_->queue().streams();
  const Tensor tensor =
      Ok(Tensor::Allocate({.dtype = DType::kUint8, .shape = {8}}, placement_, streams));
  const volatile std::byte* address = Ok(tensor.Acquire(placement_, streams));
  EXPECT_DEATH(std::exit(static_cast<int>(*address) * 0), "");
}

TEST_P(Simulation, ADownloadDoesNotWaitForLaterKernels) {
  const ValuePtr x = Put(Vector(DType::kFloat32, {1, 2}));
  const ValuePtr first = Queued(Queue(*session_, "add", {x, x})[0]);
  Ok(first->get()->buffer()->OrderAfterWriter(session_->queue().streams()));
  const auto reader = OpenSession();
  Ok(first->get()->buffer()->OrderAfterWriter(reader->queue().streams()));
  const ValuePtr later = Queued(Queue(*session_, "add", {first, first})[0]);
  Ok(first->get()->Acquire(Placement::kHost, reader->queue().streams()));
  EXPECT_EQ(CallsTo("kernel"), 1);
  EXPECT_TRUE(Identical(Get(later), Vector(DType::kFloat32, {4, 8})));
  EXPECT_EQ(CallsTo("kernel"), 2);
}

TEST_P(Simulation, AnUploadDoesNotWaitForEarlierKernels) {
  // More than the pinned pool holds, so that the copy has to wait for its own first pieces.
  constexpr std::int64_t kBytes = 40 * kMiB;
  const std::unique_ptr<Upload> upload =
      session_->BeginUpload({.dtype = DType::kUint8, .shape = {kBytes}}, placement_);
  std::memset(Ok(upload->Claim(kBytes)), 7, kBytes);
  Ok(upload->Finish());
  const ValuePtr x = Put(Vector(DType::kFloat32, {1, 2}));
  simulated_cuda::HoldEvents(true);
  const ValuePtr earlier = Queue(*session_, "add", {x, x})[0];
  const ValuePtr copy = Queued(Queue(*session_, "concat", {upload->value()})[0]);
  EXPECT_EQ(CallsTo("kernel"), 0);
  simulated_cuda::HoldEvents(false);
  EXPECT_EQ(Ok(Fetch(copy)).host_data()[kBytes - 1], std::byte{7});
}

TEST_P(Simulation, RunningOutOfMemoryIsAnOrdinaryError) {
  EXPECT_TRUE(Fails(Fetch(Filled(simulated_cuda::kMemoryBytes + kMiB)),
                    absl::StatusCode::kResourceExhausted, "cuda:0 is out of memory"));
  // At each allocation of an op in turn: it runs again, and gets its memory.
  for (int skipped = 0; !simulated_cuda::IsPending(Fault::kOutOfMemory); ++skipped) {
    Inject(Fault::kOutOfMemory, skipped);
    ExpectGoodSvd({40, 36});
  }
  Ok(engine_->accelerator()->Health());
}

TEST_P(Simulation, AStickyErrorFailsWhatIsPendingAndTheDevicesHealth) {
  const ValuePtr x = Put(Vector(DType::kFloat32, {1, 2}));
  Inject(Fault::kIllegalAddress);
  const Values sum = Queue(*session_, "add", {x, x});
  EXPECT_TRUE(
      Fails(Update(*session_, {.name = "sum"}, sum), absl::StatusCode::kInternal, "illegal"));
  EXPECT_FALSE(Fetch(sum[0]).ok());
  EXPECT_EQ(tenant_->names.size(), 0);
  EXPECT_TRUE(Fails(engine_->accelerator()->Health(), absl::StatusCode::kInternal, "illegal"));
}

TEST_P(Simulation, AKernelIsCompiledOnceForEverySizeAndSession) {
  const auto other = OpenSession();
  Ok(Fetch(Queue(*session_, "negative", {Filled(kMiB)})[0]));
  Ok(Fetch(Queue(*other, "negative", {Queued(Filled(2 * kMiB))})[0]));
  EXPECT_EQ(CallsTo("compile"), 1);
}

TEST_P(Simulation, AFullKernelCacheDropsTheLongestUnusedOnceItHasRun) {
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, 0), cudaSuccess);
  ElementwiseArgs args;
  args.walk.Append({.extent = 1});
  cuda::KernelCache cache(/*architecture=*/90, /*capacity=*/2);
  for (const char* kernel : {"Kernel<1>", "Kernel<2>", "Kernel<1>", "Kernel<4>", "Kernel<1>"})
    Ok(cache.Launch(stream, kernel, 1, args));
  EXPECT_EQ(CallsTo("compile"), 3);
  EXPECT_EQ(CallsTo("kernel"), 3);
}

const std::vector<std::pair<Shape, std::string>>& SvdDrivers() {
  static const std::vector<std::pair<Shape, std::string>> drivers = {
      {{5, 16, 12}, "gesvdjBatched"}, {{60, 50}, "gesvdj"}, {{196, 194}, "gesvdp"}};
  return drivers;
}

TEST_P(Simulation, TheShapeChoosesTheSvdDriver) {
  auto drivers = SvdDrivers();
  // Through QR, to a small triangle.
  drivers.emplace_back(Shape{2000, 8}, "gesvdjBatched");
  for (const auto& [shape, driver] : drivers) {
    simulated_cuda::Reset();
    ExpectGoodSvd(shape);
    EXPECT_EQ(CallsTo(driver), 1) << driver;
    EXPECT_EQ(CallsTo("gesvd"), 0) << driver;
  }
}

TEST_P(Simulation, AFlawedSvdGoesToGesvd) {
  for (const auto& [shape, driver] : SvdDrivers()) {
    std::vector faults = {Fault::kFastSvdDiverges, Fault::kFastSvdSkewsU,
                          Fault::kFastSvdSkewsValues};
    if (driver == "gesvdp") faults = {Fault::kFastSvdDiverges, Fault::kPolarPerturbs};
    for (const Fault fault : faults) {
      simulated_cuda::Reset();
      Inject(fault);
      ExpectGoodSvd(shape);
      EXPECT_EQ(CallsTo("gesvd"), 1) << driver << " with fault " << static_cast<int>(fault);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Simulation, testing::Values("simulated_cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test
