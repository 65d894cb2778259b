// What only the simulated GPU can show: faults, and which routines ran.

#include <cstring>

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

  void ExpectGoodSvd(const Shape& shape, DType dtype = DType::kFloat64) {
    const Array a = Random(dtype, shape);
    ExpectSvdOf(a, Ok(TryCall("svd", {Put(a)})));
  }
};

TEST_P(Simulation, ASumAcrossSessionsIsRightWithNoFault) {
  EXPECT_TRUE(SumAcrossSessionsIsRight(std::nullopt));
}

// No other sum may come first: a worker could still be freeing its buffers, and that wait would be
// the one that is skipped.
TEST_P(Simulation, AMissingWaitGivesAWrongAnswer) {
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
  // One kernel brought x in its arguments.
  EXPECT_EQ(CallsTo("kernel"), 2);
  EXPECT_TRUE(Identical(Get(later), Vector(DType::kFloat32, {4, 8})));
  EXPECT_EQ(CallsTo("kernel"), 3);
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

TEST_P(Simulation, TheShapeChoosesTheSvdDriver) {
  // The last goes through QR, to a small triangle.
  for (const auto& [shape, polar_calls] :
       {std::pair<Shape, int>{{5, 16, 12}, 0}, {{60, 50}, 1}, {{2000, 8}, 0}}) {
    simulated_cuda::Reset();
    ExpectGoodSvd(shape);
    EXPECT_EQ(CallsTo("gesvdp"), polar_calls) << FormatShape(shape);
    EXPECT_EQ(CallsTo("gesvd"), 0) << FormatShape(shape);
  }
}

TEST_P(Simulation, AFlawedSvdGoesToGesvd) {
  for (const Fault fault : {Fault::kFastSvdDiverges, Fault::kFastSvdSkewsU,
                            Fault::kFastSvdSkewsValues, Fault::kPolarPerturbs}) {
    simulated_cuda::Reset();
    Inject(fault);
    ExpectGoodSvd({60, 50});
    EXPECT_EQ(CallsTo("gesvd"), 1) << "with fault " << static_cast<int>(fault);
  }
}

// The simulated polar driver perturbs every matrix in single precision, and so fails its check.
TEST_P(Simulation, OnlyACardWithSlowDoublesTakesThePolarSvdInSinglePrecision) {
  for (const bool has_slow_doubles : {false, true}) {
    if (has_slow_doubles) Inject(Fault::kDoublesAreSlow);
    Start(/*memory_limit=*/kGiB);
    for (const DType dtype : {DType::kFloat32, DType::kComplex64}) {
      simulated_cuda::Reset();
      ExpectGoodSvd({60, 50}, dtype);
      EXPECT_EQ(CallsTo("gesvdp"), 1);
      EXPECT_EQ(CallsTo("gesvd"), has_slow_doubles ? 1 : 0);
    }
  }
}

TEST_P(Simulation, AFlawedGesvdIsNotBelieved) {
  for (const Fault fault : {Fault::kGesvdSkewsValues, Fault::kGesvdDiverges}) {
    Inject(Fault::kFastSvdDiverges);
    Inject(fault);
    ExpectGoodSvd({60, 50});
  }
  EXPECT_EQ(CallsTo("gesvd"), 2);
  EXPECT_EQ(engine_->accelerator()->SvdFallbacks(), 2);
}

TEST_P(Simulation, SkewedEigenvectorsAreNotBelievedEvenIfOnlyValuesAreWanted) {
  const auto counting = [](auto, auto i) { return Number(i + 1); };
  for (const Shape& shape : std::vector<Shape>{{40, 40}, {3, 40, 40}}) {
    for (const bool vectors : {false, true}) {
      Inject(Fault::kEigenvectorsAreSkewed);
      const Array values = Ok(TryCall("eigh", {Put(Diagonals(DType::kFloat64, shape, counting))},
                                      {{"vectors", vectors}}))[0];
      EXPECT_EQ(values.values.back(), Number(40));
      EXPECT_FALSE(simulated_cuda::IsPending(Fault::kEigenvectorsAreSkewed));
    }
  }
}

TEST_P(Simulation, AStackIsFactoredWithoutAWaitOrADownloadForEachMatrix) {
  for (const auto& [count, n] : {std::pair{200, 3}, {2, 40}}) {
    const ValuePtr a = Queued(
        Queue(*session_, "broadcast_to",
              {Put(Diagonals(DType::kFloat32, {n, n}, [](auto, auto i) { return Number(i + 1); }))},
              {{"shape", IntList{count, n, n}}})[0]);
    for (const char* op : {"cholesky", "qr", "eigh"}) {
      simulated_cuda::Reset();
      Ok(Queued(Queue(*session_, op, {a})[0])->get());
      // One for finite input, and one for the infos.
      EXPECT_LE(CallsTo("synchronize"), 2) << op;
      EXPECT_LE(CallsTo("downloaded bytes"), 16) << op;
    }
  }
}

TEST_P(Simulation, ALoopNeverWaitsAndAssignsInPlace) {
  constexpr std::int64_t kBytes = kMiB / 2;
  ValuePtr x = Queued(Filled(kBytes));
  const ValuePtr one = Put(Reshaped(Vector(DType::kFloat32, {1}), {}));
  const auto step = [&](std::string_view op, Values of, Attributes how = {}) {
    return Queued(Queue(*session_, op, std::move(of), std::move(how))[0]);
  };
  const auto& copied = tenant_->account.copies(Direction::kDeviceToDevice).bytes;
  const std::int64_t before = copied;
  for (std::int64_t round = 0; round < 10; ++round) {
    const ValuePtr place = step("argmax", {x});
    const ValuePtr grown = step("add", {step("gather", {x, place}), one});
    // The step that made x may still be holding it.
    Ok(Sync(*session_));
    Values operands = {nullptr, grown, place};
    operands[0].swap(x);
    x = step("scatter", std::move(operands));
    step("cumulative_sum", {step("top_k", {x}, {{"k", std::int64_t{3}}})});
  }
  EXPECT_EQ(CallsTo("synchronize"), 0);
  EXPECT_EQ(CallsTo("downloaded bytes"), 0);
  EXPECT_LT(copied - before, kBytes);
  EXPECT_TRUE(Identical(Get(step("max", {x})), Reshaped(Vector(DType::kFloat32, {11}), {})));
}

TEST_P(Simulation, NoUploadWaitsForAnotherSessionsKernels) {
  simulated_cuda::HoldEvents(true);
  const auto other = OpenSession();
  Values kept;
  // More uploads than there are pinned buffers, each behind a kernel of its own session.
  for (int i = 0; i < 20; ++i) {
    const ValuePtr x = Put(Random(DType::kFloat32, {i % 4 < 2 ? 1000 : 10}));
    kept.push_back(x);
    kept.push_back(Queued(Queue(i % 2 == 0 ? *session_ : *other, "negative", {x})[0]));
  }
  EXPECT_EQ(CallsTo("upload behind a kernel"), 0);
  simulated_cuda::HoldEvents(false);
}

TEST_P(Simulation, FourierPlansAreKeptWithinABound) {
  const auto transform = [&](std::int64_t length) {
    return Queue(*session_, "dft", {Put(Random(DType::kComplex64, {length}))})[0];
  };
  for (const std::int64_t length : {8, 9, 8, 9}) Ok(Fetch(transform(length)));
  EXPECT_EQ(CallsTo("fft plan"), 2);
  for (std::int64_t length = 10; length < 30; ++length) transform(length);
  Ok(Fetch(transform(8)));
  EXPECT_EQ(CallsTo("fft plan"), 23);
}

INSTANTIATE_TEST_SUITE_P(On, Simulation, testing::Values("simulated_cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test
