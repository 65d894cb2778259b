// The C++ client against a real daemon, on that daemon's default device.

#include <sys/wait.h>

#include <cstdlib>
#include <future>
#include <numeric>
#include <thread>

#include "client/local_server.h"
#include "client/ops.h"
#include "tests/support/assertions.h"

namespace tensoryard::client {
namespace {

using absl::StatusCode;
using test::Fails;
using test::Ok;

template <typename T>
std::vector<T> ValuesOf(const Array& array) {
  const HostArray host = Ok(array.Get());
  return {host.as<T>().begin(), host.as<T>().end()};
}

// Over TCP, a Unix socket, and a Unix socket with shared memory.
class Client : public testing::TestWithParam<std::string> {
 protected:
  static std::vector<std::string> Flags() {
    std::vector<std::string> flags = {"--memory-limit=512MiB"};
    if (GetParam() == "tcp") flags.emplace_back("--listen=127.0.0.1:0");
    if (std::getenv("TENSORYARD_REQUIRE_GPU") != nullptr) flags.emplace_back("--device=cuda:0");
    return flags;
  }

  Session Connect() const {
    return Ok(Session::Connect(server_->address(), {.shared_memory = GetParam() == "shared"}));
  }

  template <typename T>
  Array Put(const std::vector<T>& values, const Shape& shape) const {
    return Ok(session_.Put(std::span(values), shape));
  }

  std::unique_ptr<LocalServer> server_ = Ok(LocalServer::Start(Flags()));
  Session session_ = Connect();
};

TEST_P(Client, RunsEachOperation) {
  const Array a = Put<double>({1, 2, 3, 4}, {2, 2});
  const Array x = Put<double>({1, -1}, {2});
  EXPECT_EQ(ValuesOf<double>(Ok(Dot(x, x))), std::vector{2.0});
  EXPECT_EQ(ValuesOf<double>(Ok(Gemv(a, x, {.y = x, .alpha = 2, .beta = 3, .trans = true}))),
            (std::vector{-1.0, -7.0}));
  EXPECT_EQ(ValuesOf<double>(Ok(Matmul(a, a))), (std::vector{7.0, 10.0, 15.0, 22.0}));
  EXPECT_EQ(ValuesOf<double>(Ok(Concat(std::array{a, a}, 1))),
            (std::vector<double>{1, 2, 1, 2, 3, 4, 3, 4}));
  EXPECT_EQ(ValuesOf<std::uint8_t>(Ok(Convert(x, DType::kUint8))),
            (std::vector<std::uint8_t>{1, 0}));
  EXPECT_EQ(ValuesOf<double>(Ok(Decompress(Ok(Compress(a))))), ValuesOf<double>(a));
  EXPECT_EQ(ValuesOf<double>(Ok(CompressWithResidual(a, "bitmap", {{"t", 2.0}})).residual),
            (std::vector<double>{1, 0, 1, 2}));

  const std::vector<double> s = ValuesOf<double>(Ok(Svd(a)).s);
  EXPECT_NEAR(s[0], std::sqrt(15 + std::sqrt(221.0)), 1e-14);
  EXPECT_NEAR(s[1], std::sqrt(15 - std::sqrt(221.0)), 1e-14);
  EXPECT_NEAR(ValuesOf<double>(Ok(SingularValues(a)))[0], s[0], 1e-14);
}

TEST_P(Client, MovesLargeArraysAndViews) {
  constexpr std::int64_t kRows = 4099;
  constexpr std::int64_t kColumns = 2503;
  std::vector<std::int32_t> values(kRows * kColumns);
  std::iota(values.begin(), values.end(), 0);
  const Array a = Put(values, {kRows, kColumns});
  EXPECT_TRUE(ValuesOf<std::int32_t>(a) == values);

  const std::vector<std::int32_t> transposed =
      ValuesOf<std::int32_t>(Ok(Call("permute_dims", {&a, 1}))[0].array);
  for (std::int64_t i = 0; i < kRows * kColumns; ++i)
    ASSERT_EQ(transposed[i], (i % kRows * kColumns) + (i / kRows));
  EXPECT_EQ(Ok(session_.GetStats()).bytes_shared,
            GetParam() == "shared" ? 3 * kRows * kColumns * 4 : 0);
}

TEST_P(Client, ADownloadThatIsGivenUpLeavesTheSessionUsable) {
  const std::vector<float> values(10 * kMiB, 1.5F);
  const Array a = Put(values, {10 * kMiB});
  EXPECT_TRUE(Fails(a.GetPieces([](auto) { return absl::AbortedError("enough"); }),
                    StatusCode::kAborted, "enough"));
  EXPECT_TRUE(ValuesOf<float>(Ok(Add(a, a))) == std::vector<float>(10 * kMiB, 3));
}

TEST_P(Client, PipelinesALongChainAndReleasesItsSteps) {
  const Array one = Put<std::int64_t>({1}, {});
  Array sum = one;
  for (int i = 1; i < 50000; ++i) sum = Ok(Add(sum, one));
  EXPECT_EQ(ValuesOf<std::int64_t>(sum)[0], 50000);
  EXPECT_EQ(Ok(session_.GetStats()).handles, 2);
}

TEST_P(Client, ReportsShapesAtTheCallAndValuesAtTheRead) {
  const Array a = Put<float>({1, std::nanf("")}, {1, 2});
  EXPECT_TRUE(Fails(Dot(a, a), StatusCode::kInvalidArgument, "dot: needs two vectors"));
  const SvdFactors factors = Ok(Svd(a));
  EXPECT_TRUE(Ok(factors.vh.Type()) == (TensorType{DType::kFloat32, {1, 2}}));
  const absl::Status error = factors.s.Get().status();
  EXPECT_TRUE(Fails(error, StatusCode::kInvalidArgument, "svd: the matrix contains NaN"));
  EXPECT_EQ(KindOf(error), ErrorKind::kLinearAlgebra);
  Ok(session_.Sync());
  EXPECT_TRUE(Fails(session_.Put(TensorType{DType::kInt8, {3}}, {}), StatusCode::kInvalidArgument,
                    "takes 3 bytes"));
}

TEST_P(Client, SharesTensorsByNameOnly) {
  const Session other = Connect();
  const Array x = Put<std::int16_t>({4, 5}, {2});
  EXPECT_EQ(Ok(session_.Store("shared/x", Ok(Add(x, x)))).version, 1);
  const Array loaded = Ok(other.Load("shared/x"));
  EXPECT_TRUE(Fails(Add(loaded, x), StatusCode::kInvalidArgument, "another session"));
  EXPECT_EQ(Ok(other.List("shared/")).size(), 1);
  EXPECT_TRUE(Fails(other.Load(std::string(5 * kMiB, 'n')), StatusCode::kInvalidArgument, "limit"));
  Ok(other.Delete("shared/x"));
  EXPECT_EQ(ValuesOf<std::int16_t>(loaded), (std::vector<std::int16_t>{8, 10}));
  EXPECT_TRUE(Fails(other.Load("shared/x"), StatusCode::kNotFound, "'shared/x'"));
}

TEST_P(Client, AppendsAccumulatesAndChangesGroups) {
  const Array row = Put<float>({1, 2}, {1, 2});
  for (int i = 0; i < 3; ++i) Ok(session_.Append("log", row, /*keep_last=*/2));
  EXPECT_EQ(Ok(session_.Accumulate("sum", row, 3)).version, 1);
  std::vector<Change> group = {{.name = "sum", .value = row, .kind = Change::Kind::kAccumulate},
                               {.name = "log", .value = row, .if_version = 2}};
  EXPECT_TRUE(Fails(session_.Update(group), StatusCode::kAborted, "'log' is at version 3"));
  group[1] = {.name = "log", .value = Ok(Add(row, row)), .kind = Change::Kind::kAppend};
  Ok(session_.Update(group));
  const std::vector<Array> loaded = Ok(session_.Load(std::vector<Wanted>{{"sum"}, {"log"}}));
  EXPECT_EQ(ValuesOf<float>(loaded[0]), (std::vector<float>{4, 8}));
  EXPECT_EQ(ValuesOf<float>(loaded[1]), (std::vector<float>{1, 2, 1, 2, 2, 4}));
  EXPECT_EQ(loaded[1].version(), 4);
}

TEST_P(Client, ChangesPartsOfNamesAndTakesThemByPrefix) {
  const Change first = {.name = "run/u",
                        .value = Put<float>({1, 2, 3, 4, 5, 6, 7, 8}, {4, 2}),
                        .attrs = R"({"units":"m"})",
                        .ttl = std::chrono::hours(1)};
  Ok(session_.Update({&first, 1}));
  Ok(session_.Assign("run/u", {{.step = -2}, Slice::At(-1)}, Put<double>({10, 20}, {2})));
  Ok(session_.AssignRows("run/u", Put<int>({2}, {1}), Put<int>({0}, {})));
  Ok(session_.RemoveRows("run/u", Slice{.stop = 1}));
  Ok(session_.RemoveRows("run/u", Put<int>({}, {0})));
  EXPECT_EQ(Ok(session_.Rename("run/u", "run/v")).name, "run/v");
  const StoredTensor listed = Ok(session_.List("run/")).at(0);
  EXPECT_EQ(listed.attrs, first.attrs);
  EXPECT_GT(listed.expires_at, listed.stored_at);

  for (int i = 0; i < 70; ++i) Ok(session_.Store("run/w" + std::to_string(i), Put<int>({i}, {})));
  const std::vector<Result> all = Ok(session_.LoadAll("run/"));
  ASSERT_EQ(all.size(), 71);
  EXPECT_EQ(all[0].name, "v");
  EXPECT_EQ(ValuesOf<float>(all[0].array), (std::vector<float>{3, 20, 0, 0, 7, 10}));
  EXPECT_EQ(ValuesOf<float>(Ok(Index(all[0].array, {{.start = -2}, Slice::At(0)}))),
            (std::vector<float>{0, 7}));
  EXPECT_EQ(Ok(session_.DeleteAll("run/")), 71);
}

TEST_P(Client, ALoadWaitsUntilItsVersionItsTimeoutOrACancel) {
  using std::chrono::milliseconds;
  const auto wait = [this](std::uint64_t after) {
    return std::async(std::launch::async,
                      [=, this] { return session_.Load("x", after, std::chrono::minutes(1)); });
  };
  EXPECT_TRUE(Fails(session_.Load("x", 0, milliseconds(20)), StatusCode::kDeadlineExceeded, "'x'"));
  auto second = wait(1);
  for (const int value : {7, 8}) Ok(session_.Store("x", Put<int>({value}, {})));
  EXPECT_EQ(ValuesOf<int>(Ok(second.get()))[0], 8);
  auto third = wait(2);
  while (third.wait_for(milliseconds(10)) != std::future_status::ready) Ok(session_.Cancel());
  EXPECT_TRUE(Fails(third.get(), StatusCode::kCancelled, "cancelled"));
}

TEST_P(Client, ProfilesAndChecksForInf) {
  const Array x = Put<float>({3e38F}, {1});
  Ok(session_.StartProfile());
  Ok(Add(x, x));
  EXPECT_NE(Ok(session_.StopProfile()).trace_json.find("\"add\""), std::string::npos);
  Ok(session_.CheckFinite());
  EXPECT_TRUE(Fails(Ok(Add(x, x)).Get(), StatusCode::kInvalidArgument, "add: produced Inf"));
}

TEST_P(Client, ThreadsShareASession) {
  std::vector<std::jthread> threads(6);
  for (int t = 0; t < 6; ++t) {
    threads[t] = std::jthread([this, t] {
      const std::int64_t length = t % 2 == 0 ? 3 : 2 * kMiB;
      const Array step = Put(std::vector<std::int32_t>(length, t), {length});
      Array sum = step;
      for (int i = 2; i < 8; ++i) {
        sum = Ok(Add(sum, step));
        EXPECT_TRUE(ValuesOf<std::int32_t>(sum) == std::vector<std::int32_t>(length, t * i));
      }
    });
  }
}

TEST_P(Client, FailsAtOnceInAForkedChild) {
  const Array x = Put<float>({2}, {1});
  const pid_t child = fork();
  if (child == 0) std::_Exit(Fails(x.Get(), StatusCode::kFailedPrecondition, "forked") ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(ValuesOf<float>(x)[0], 2);
}

TEST_P(Client, SaysSoWhenTheServerIsGone) {
  const Array x = Put<float>({2}, {1});
  const std::string address = std::exchange(server_, nullptr)->address();
  EXPECT_TRUE(Fails(x.Get(), StatusCode::kUnavailable, "lost the session"));
  EXPECT_TRUE(Fails(Session::Connect(address), StatusCode::kUnavailable, "no server at"));
}

INSTANTIATE_TEST_SUITE_P(Over, Client, testing::Values("tcp", "unix", "shared"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tensoryard::client
