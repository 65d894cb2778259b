// What the client sends to a real daemon, and how often it waits for it.

#include <grpcpp/support/client_interceptor.h>

#include <numeric>
#include <set>

#include "client/local_server.h"
#include "client/ops.h"
#include "engine/core/mutex.h"
#include "tensoryard/v1/service.pb.h"
#include "tests/support/assertions.h"

namespace tensoryard::client {
namespace {

namespace experimental = grpc::experimental;
using test::Ok;

struct Traffic {
  // The calls other than Run, and the commands that get a reply.
  int RoundTrips() const {
    int count = other_calls;
    for (const v1::RunRequest& batch : batches) {
      for (const v1::Command& command : batch.commands())
        count += command.has_infer() || command.has_read() || command.has_sync() ? 1 : 0;
    }
    return count;
  }

  std::vector<v1::RunRequest> batches;
  int other_calls = 0;
};

// Sees all that this process sends.
class Recorder final : public experimental::ClientInterceptorFactoryInterface {
 public:
  Recorder() { experimental::RegisterGlobalClientInterceptorFactory(this); }

  // What has been sent since the last time.
  Traffic Take() {
    const MutexLock lock(mutex_);
    return std::exchange(traffic_, {});
  }

 private:
  struct Watcher final : experimental::Interceptor {
    Watcher(Recorder& recorder, bool is_run) : recorder(recorder), is_run(is_run) {}

    void Intercept(experimental::InterceptorBatchMethods* step) override {
      using enum experimental::InterceptionHookPoints;
      if (is_run && step->QueryInterceptionHookPoint(PRE_SEND_MESSAGE)) {
        const MutexLock lock(recorder.mutex_);
        recorder.traffic_.batches.push_back(
            *static_cast<const v1::RunRequest*>(step->GetSendMessage()));
      }
      step->Proceed();
    }

    Recorder& recorder;
    const bool is_run;
  };

  experimental::Interceptor* CreateClientInterceptor(experimental::ClientRpcInfo* call) override {
    const bool is_run = std::string_view(call->method()).ends_with("/Run");
    const MutexLock lock(mutex_);
    if (!is_run) ++traffic_.other_calls;
    return new Watcher(*this, is_run);
  }

  Mutex mutex_;
  Traffic traffic_ ABSL_GUARDED_BY(mutex_);
};

class Batching : public testing::Test {
 protected:
  static constexpr std::int64_t kRows = 2000;
  static constexpr std::int64_t kColumns = 100;

  Batching() {
    Ok(session_.Sync());
    recorder_.Take();
  }
  ~Batching() override { experimental::TestOnlyResetGlobalClientInterceptorFactory(); }

  // Each element is its own index.
  Array Counting(const Shape& shape) const {
    std::vector<double> values(ElementCount(shape));
    std::iota(values.begin(), values.end(), 0);
    return Ok(session_.Put(std::span(values), shape));
  }

  static Array One(std::string_view op, std::initializer_list<Operand> operands,
                   const Attributes& attributes = {}) {
    return Ok(Call(op, operands, attributes))[0].array;
  }

  static Attributes Rows(std::int64_t start, std::int64_t stop, std::int64_t step = 1) {
    return {{"starts", IntList{start}}, {"stops", IntList{stop}}, {"steps", IntList{step}}};
  }

  static double Front(const Array& array) { return Ok(array.Get()).as<double>()[0]; }

  Recorder recorder_;
  std::unique_ptr<LocalServer> server_ = Ok(LocalServer::Start({"--device=cpu"}));
  Session session_ = Ok(Session::Connect(server_->address()));
  Array matrix_ = Counting({kRows, kColumns});
};

TEST_F(Batching, ALoopWaitsOnceForEachOpAndOnceForItsResult) {
  Array total = Counting({kColumns});
  double expected = 0;
  for (int i = 1; i < 200; ++i) {
    const Array sums = One("sum", {One("slice", {matrix_}, Rows(0, i))}, {{"axes", IntList{0}}});
    total = One("axpy", {sums, total}, {{"alpha", i + 0.5}});
    total = One("add", {total, i});
    expected += ((i + 0.5) * kColumns * i * (i - 1) / 2) + i;
  }
  EXPECT_EQ(Front(total), expected);
  EXPECT_EQ(recorder_.Take().RoundTrips(), 4 + 1);
}

TEST_F(Batching, MediumUploadsDoNotWait) {
  constexpr std::int64_t kCount = 2 * kMiB / sizeof(double);
  std::vector<Array> parts;
  while (parts.size() < 20) parts.push_back(Counting({kCount}));
  EXPECT_EQ(recorder_.Take().RoundTrips(), 0);
  EXPECT_EQ(Front(One("sum", {Ok(Concat(parts))})), 10 * kCount * (kCount - 1));
}

TEST_F(Batching, ViewsAndSmallOpsOnALargeArrayStayInTheBatch) {
  const Array indices = Ok(Convert(Counting({2}), DType::kInt64));
  Array rest = matrix_;
  Array flat = matrix_;
  const auto step = [&](int i) {
    rest = One("slice", {One("flip", {One("permute_dims", {One("permute_dims", {rest})})})},
               Rows(1, kRows));
    flat = One("reshape", {matrix_}, {{"shape", IntList{-1}}});
    One("gather", {matrix_, i});
    One("take", {matrix_, indices});
  };
  step(0);
  Ok(session_.Sync());
  recorder_.Take();
  for (int i = 0; i < 30; ++i) step(i);
  EXPECT_EQ(recorder_.Take().batches.size(), 0);
}

TEST_F(Batching, AnAssignmentTravelsWithTheReleaseOfItsOldValue) {
  for (int i = 0; i < kRows; ++i) {
    // The extra op moves the assignments to every place in a batch.
    if (i % 7 == 0) One("gather", {matrix_, i});
    std::optional<Array> large;
    if (i % 500 == 499) large = Counting({kRows, 20});
    Array changed = One("assign_slice", {matrix_, -i}, Rows(i, 0, 0));
    large.reset();
    matrix_ = std::move(changed);
  }
  EXPECT_EQ(Front(One("gather", {matrix_, -1})), 1 - kRows);
  const Traffic traffic = recorder_.Take();
  EXPECT_LT(traffic.batches.size(), 30);
  for (const v1::RunRequest& batch : traffic.batches) {
    std::set<std::uint64_t> unreleased;
    for (const v1::Command& command : batch.commands()) {
      if (command.op().name() == "assign_slice") unreleased.insert(command.op().operands(0));
      for (const std::uint64_t handle : command.release().handles()) unreleased.erase(handle);
    }
    EXPECT_EQ(unreleased.size(), 0);
  }
}

TEST_F(Batching, TheReleaseThatFreesALargeArrayGoesAtOnce) {
  const auto batches_after_dropping = [&](std::optional<Array>& array) {
    recorder_.Take();
    array.reset();
    return recorder_.Take().batches.size();
  };
  std::optional<Array> whole = Counting({kRows, kColumns});
  std::optional<Array> view = One("slice", {*whole}, Rows(0, 1));
  EXPECT_EQ(batches_after_dropping(whole), 0);
  EXPECT_EQ(batches_after_dropping(view), 1);
  whole = Counting({kRows, kColumns});
  std::optional<Array> changed = One("assign_slice", {*whole, 0}, Rows(0, 1));
  EXPECT_EQ(batches_after_dropping(whole), 0);
  EXPECT_EQ(batches_after_dropping(changed), 1);
}

}  // namespace
}  // namespace tensoryard::client
