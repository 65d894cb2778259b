#include <algorithm>
#include <cstring>
#include <latch>
#include <thread>

#include "engine/runtime/handle_table.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

using absl::StatusCode;

// A large step that holds its worker, and some host memory, until it is told to go on.
class HeldStep final : public Step {
 public:
  HeldStep(std::int64_t bytes, std::latch& started, std::shared_future<void> proceed)
      : bytes_(bytes), started_(started), proceed_(std::move(proceed)) {}

  absl::StatusOr<Demand> Prepare() override { return Demand{.nanoseconds = 1e9}; }
  absl::Status Run(Streams& streams) override {
    const auto memory = Buffer::Allocate(bytes_, Placement::kHost, streams);
    started_.count_down();
    proceed_.wait();
    return memory.status();
  }
  void Fail(const absl::Status& error) override { ADD_FAILURE() << error; }

 private:
  const std::int64_t bytes_;
  std::latch& started_;
  const std::shared_future<void> proceed_;
};

class Runtime : public Rig {
 protected:
  // Keeps `count` large steps running until the result is dropped.
  std::promise<void> Occupy(int count, std::int64_t bytes_each) {
    std::promise<void> proceed;
    const std::shared_future<void> signal = proceed.get_future();
    started_ = std::make_unique<std::latch>(count);
    for (int i = 0; i < count; ++i) {
      Session& other = *others_.emplace_back(OpenSession());
      other.queue().Push(std::make_unique<HeldStep>(bytes_each, *started_, signal));
      other.Pump();
    }
    started_->wait();
    return proceed;
  }

  std::unique_ptr<Upload> BeginUpload(std::int64_t bytes) {
    std::unique_ptr<Upload> upload =
        session_->BeginUpload({.dtype = DType::kUint8, .shape = {bytes}}, placement_);
    session_->Pump();
    return upload;
  }

  void TearDown() override {
    for (const auto& other : others_) Ok(Sync(*other));
    others_.clear();
    Rig::TearDown();
  }

 private:
  std::unique_ptr<std::latch> started_;
  std::vector<std::unique_ptr<Session>> others_;
};

TEST_P(Runtime, AnErrorPassesToDependentsAndLeavesTheSessionUsable) {
  const ValuePtr x = Put(Vector(DType::kInt32, {1, 2}));
  const ValuePtr bad = Queue(*session_, "svd", {x})[1];
  const ValuePtr dependent = Queue(*session_, "add", {bad, x})[0];
  EXPECT_TRUE(Identical(Call("add", {x, x}), Vector(DType::kInt32, {2, 4})));
  EXPECT_TRUE(Fails(Sync(*session_), StatusCode::kInvalidArgument, "svd: needs a matrix"));
  EXPECT_TRUE(Fails(Fetch(dependent), StatusCode::kInvalidArgument, "svd: needs a matrix"));
  Ok(Sync(*session_));
}

TEST_P(Runtime, SyncDoesNotRepeatAnErrorThatAReadGave) {
  EXPECT_FALSE(TryCall("svd", {Put(Vector(DType::kInt32, {1}))}).ok());
  Ok(Sync(*session_));
}

TEST_P(Runtime, AStoredNameIsASnapshot) {
  const Change store = {.name = "x"};
  Ok(Update(*session_, store, {Put(Vector(DType::kInt8, {1}))}));
  const ValuePtr loaded = Load("x");
  EXPECT_FALSE(Update(*session_, store, {FailedValue(absl::InternalError("broken"))}).ok());
  EXPECT_EQ(Ok(Update(*session_, store, {Put(Vector(DType::kInt8, {2}))}))[0].version, 2);
  Ok(Update(*session_, {.name = "x", .kind = Change::Kind::kDelete}, {}));
  EXPECT_TRUE(Identical(Get(loaded), Vector(DType::kInt8, {1})));
}

TEST_P(Runtime, SessionsAppendAndAccumulateWithNoUpdateLost) {
  constexpr int kWriters = 4;
  constexpr int kRounds = 25;
  const ValuePtr one = Put(Vector(DType::kFloat32, {1}));
  {
    std::vector<std::jthread> writers;
    writers.reserve(kWriters);
    for (int t = 0; t < kWriters; ++t) {
      writers.emplace_back([&] {
        const auto session = OpenSession();
        for (int round = 0; round < kRounds; ++round) {
          const Values two = Queue(*session, "add", {one, one});
          EXPECT_TRUE(Update(*session, {.name = "log", .kind = Change::Kind::kAppend}, two).ok());
          EXPECT_TRUE(
              Update(*session, {.name = "sum", .kind = Change::Kind::kAccumulate}, two).ok());
        }
      });
    }
  }
  constexpr int kUpdates = kWriters * kRounds;
  EXPECT_TRUE(
      Identical(Get(Load("log")), Vector(DType::kFloat32, std::vector<Number>(kUpdates, 2))));
  EXPECT_TRUE(Identical(Get(Load("sum")), Vector(DType::kFloat32, {2 * kUpdates})));
}

TEST_P(Runtime, CancellingFailsWhatIsQueuedAndNothingLater) {
  const std::promise<void> busy = Occupy(kCores, 64);
  // Only on the host does it have to wait for a core.
  const Placement usual = std::exchange(placement_, Placement::kHost);
  const ValuePtr large = Filled(4 * kMiB);
  placement_ = usual;
  const ValuePtr x = Put(Vector(DType::kFloat64, {3, 4}));
  const ValuePtr behind = Queue(*session_, "add", {x, x})[0];
  session_->queue().CancelQueued();
  EXPECT_TRUE(Fails(Fetch(large), StatusCode::kCancelled, "cancelled"));
  EXPECT_TRUE(Fails(Fetch(behind), StatusCode::kCancelled, "cancelled"));
  EXPECT_EQ(Call("dot", {x, x}).values[0].real(), 25);
}

TEST_P(Runtime, ACancelNeverWaitsForACoreWheneverItComes) {
  // Cancels its own queue at the last moment before it asks for a core.
  class Late final : public Step {
   public:
    explicit Late(StepQueue& queue) : queue_(queue) {}
    absl::StatusOr<Demand> Prepare() override {
      queue_.CancelQueued();
      return Demand{.nanoseconds = 1e9};
    }
    absl::Status Run(Streams& /*streams*/) override { return absl::InternalError("it ran"); }
    void Fail(const absl::Status& error) override { failure.set_value(error.code()); }

    std::promise<StatusCode> failure;

   private:
    StepQueue& queue_;
  };
  const std::promise<void> busy = Occupy(kCores, 64);
  auto step = std::make_unique<Late>(session_->queue());
  std::future<StatusCode> failure = step->failure.get_future();
  session_->queue().Push(std::move(step));
  session_->Pump();
  ASSERT_EQ(failure.wait_for(std::chrono::seconds(20)), std::future_status::ready);
  EXPECT_EQ(failure.get(), StatusCode::kCancelled);
}

TEST_P(Runtime, SmallOpsPassLargeOnesFromOtherSessions) {
  const std::promise<void> busy = Occupy(kCores, 64);
  const ValuePtr x = Put(Vector(DType::kFloat64, {3, 4}));
  EXPECT_EQ(Call("dot", {x, x}).values[0].real(), 25);
}

TEST_P(Runtime, ALargeOpWaitsForACoreOnlyOnTheHost) {
  const std::promise<void> busy = Occupy(kCores, 64);
  const ValuePtr large = Filled(4 * kMiB);
  if (placement_ != Placement::kHost) Queued(large);
  EXPECT_EQ(large->ready(), placement_ != Placement::kHost);
}

TEST_P(Runtime, SessionsWaitingForUploadsHoldNoWorker) {
  std::vector<std::pair<std::unique_ptr<Session>, std::unique_ptr<Upload>>> waiting;
  Values sums;
  for (int i = 0; i < 20; ++i) {
    auto session = OpenSession();
    auto upload = session->BeginUpload({.dtype = DType::kUint8, .shape = {1}}, placement_);
    sums.push_back(Queue(*session, "add", {upload->value(), upload->value()})[0]);
    waiting.emplace_back(std::move(session), std::move(upload));
  }
  Ok(Fetch(Filled(4 * kMiB)));
  for (int i = 0; i < 20; ++i) {
    *Ok(waiting[i].second->Claim(1)) = static_cast<std::byte>(i);
    Ok(waiting[i].second->Finish());
    EXPECT_EQ(Get(sums[i]).values[0].real(), 2 * i);
  }
}

TEST_P(Runtime, AnUploadOfTheWrongLengthNeverBecomesATensor) {
  std::unique_ptr<Upload> upload = BeginUpload(8);
  Ok(upload->Claim(5));
  EXPECT_TRUE(Fails(upload->Claim(4), StatusCode::kInvalidArgument, "too long"));
  EXPECT_TRUE(Fails(upload->Finish(), StatusCode::kInvalidArgument, "too short"));
  const ValuePtr dependent = Queue(*session_, "add", {upload->value(), upload->value()})[0];
  upload.reset();
  EXPECT_TRUE(Fails(Fetch(dependent), StatusCode::kAborted, "broke off"));
}

TEST_P(Runtime, ClosingFailsQueuedWorkAndAbandonsUploads) {
  const std::unique_ptr<Upload> upload = BeginUpload(8);
  const ValuePtr dependent = Queue(*session_, "add", {upload->value(), upload->value()})[0];
  const ValuePtr behind = Filled(64);
  session_->Close(absl::CancelledError("closed"));
  EXPECT_TRUE(Fails(Fetch(dependent), StatusCode::kCancelled, "closed"));
  EXPECT_TRUE(Fails(Fetch(behind), StatusCode::kCancelled, "closed"));
  EXPECT_TRUE(Fails(upload->Claim(1), StatusCode::kCancelled, "closed"));
}

TEST_P(Runtime, ARequestOverTheLimitFailsWithoutWaiting) {
  Start(/*memory_limit=*/8 * kMiB);
  const std::promise<void> busy = Occupy(1, 64);
  EXPECT_TRUE(
      Fails(Fetch(Filled(9 * kMiB)), StatusCode::kResourceExhausted, "memory limit is 8 MiB"));
  EXPECT_TRUE(
      Fails(BeginUpload(9 * kMiB)->Claim(0), StatusCode::kResourceExhausted, "needs 9 MiB"));
}

TEST_P(Runtime, MemoryHeldByRunningWorkIsWaitedFor) {
  Start(/*memory_limit=*/8 * kMiB);
  std::promise<void> busy = Occupy(1, 6 * kMiB);
  const std::unique_ptr<Upload> upload = BeginUpload(6 * kMiB);
  EXPECT_FALSE(upload->memory()->ready());
  busy.set_value();
  Ok(Fetch(upload->memory()));
}

TEST_P(Runtime, MemoryHeldByTensorsIsNotWaitedFor) {
  Start(/*memory_limit=*/8 * kMiB);
  ValuePtr first = Filled(5 * kMiB);
  EXPECT_TRUE(Fails(Fetch(Filled(5 * kMiB)), StatusCode::kResourceExhausted,
                    "of the 8 MiB memory limit is in use"));
  first.reset();
  Ok(Fetch(Filled(5 * kMiB)));
}

TEST_P(Runtime, APipelineNeedsMemoryOnlyForItsLiveValues) {
  Start(/*memory_limit=*/8 * kMiB);
  const ValuePtr one = Put(Vector(DType::kFloat32, {1}));
  ValuePtr sum = Filled(3 * kMiB);
  {
    // Or the test's own reference to an operand could outlast the op.
    const std::promise<void> busy = Occupy(kCores, 64);
    for (int i = 0; i < 10; ++i) sum = Queue(*session_, "add", {sum, one})[0];
  }
  EXPECT_EQ(Get(sum).values.back().real(), 11);
}

TEST_P(Runtime, ConcurrentSessionsSeeOnlyTheirOwnNumbers) {
  constexpr int kSessions = 32;
  constexpr std::int64_t kRows = 20000;
  const ValuePtr identity = Put(
      Reshaped(Vector(DType::kFloat32, {1, 0, 0, 0, 1, 0, 0, 0, 1}), {3, 3}), Layout::kColumnMajor);
  const ValuePtr weights = Put(Vector(DType::kFloat32, {1, 2, 3}));
  Values seeds;
  for (int t = 0; t < kSessions; ++t)
    seeds.push_back(Put(Vector(DType::kFloat32, {static_cast<Real>(t)})));
  Values results(kSessions);
  {
    std::vector<std::jthread> threads;
    threads.reserve(kSessions);
    for (int t = 0; t < kSessions; ++t) {
      threads.emplace_back([&, t] {
        const auto session = OpenSession();
        ValuePtr matrix =
            Queue(*session, "broadcast_to", {seeds[t]}, {{"shape", IntList{kRows, 3}}})[0];
        for (int round = 0; round < 2; ++round)
          matrix = Queue(*session, "matmul", {matrix, identity})[0];
        results[t] = Queue(*session, "gemv", {matrix, weights})[0];
        EXPECT_TRUE(Sync(*session).ok());
      });
    }
  }
  for (int t = 0; t < kSessions; ++t) {
    EXPECT_TRUE(
        Identical(Get(results[t]), Vector(DType::kFloat32, std::vector<Number>(kRows, 6.0L * t))));
  }
}

TEST_P(Runtime, AnotherSessionReadsAResultAfterItIsWrittenAndBeforeItIsFreed) {
  const ValuePtr x = Put(Vector(DType::kFloat32, {1, 2}));
  const auto writer = OpenSession();
  ValuePtr shared = Queued(Queue(*writer, "add", {x, x})[0]);
  const ValuePtr result = Queued(Queue(*session_, "add", {shared, shared})[0]);
  shared.reset();
  EXPECT_TRUE(Identical(Get(result), Vector(DType::kFloat32, {4, 8})));
}

TEST_P(Runtime, BytesCrossBetweenDevicesOnceAndInPieces) {
  if (engine_->accelerator() == nullptr) GTEST_SKIP() << "there is one device";
  constexpr std::int64_t kBytes = (13 * kMiB) + 64;
  const std::unique_ptr<Upload> upload = BeginUpload(kBytes);
  std::byte* sent = Ok(upload->Claim(kBytes));
  for (std::int64_t i = 0; i < kBytes; ++i) sent[i] = static_cast<std::byte>(i % 251);
  Ok(upload->Finish());
  const Budget& gpu = engine_->accelerator()->budget();
  EXPECT_EQ(gpu.used(), 0);

  const Values copies = {Queue(*session_, "concat", {upload->value()})[0],
                         Queue(*session_, "concat", {upload->value()})[0]};
  EXPECT_EQ(std::memcmp(Ok(Fetch(copies[1])).host_data(), sent, kBytes), 0);
  EXPECT_EQ(gpu.used(), 3 * kBytes);
  EXPECT_EQ(engine_->host().budget().used(), 2 * kBytes);
}

TEST_P(Runtime, HandlesBindAllOrNothing) {
  HandleTable handles;
  Ok(handles.Bind(std::array<Handle, 1>{7}, PendingValues(1)));
  EXPECT_TRUE(Fails(handles.Bind(std::array<Handle, 2>{8, 7}, PendingValues(2)),
                    StatusCode::kAlreadyExists, "handle 7"));
  EXPECT_TRUE(Fails(handles.Find(8)->get(), StatusCode::kNotFound, "handle 8"));

  Ok(handles.BindUpload(9, BeginUpload(kMiB)));
  handles.Release(9);
  EXPECT_EQ(engine_->host().budget().used(), 0);
  Ok(handles.BindUpload(9, BeginUpload(kMiB)));
  handles.FailUploadsDeclaredBefore(HandleTable::Clock::now());
  EXPECT_TRUE(Fails(handles.TakeUpload(9), StatusCode::kDeadlineExceeded, "never came"));
}

INSTANTIATE_TEST_SUITE_P(On, Runtime, testing::Values("cpu", "simulated_cuda", "cuda"),
                         DeviceLabel);

}  // namespace
}  // namespace tensoryard::test
