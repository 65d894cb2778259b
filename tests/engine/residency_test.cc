// Where bytes lie, and how often they move.

#include <thread>

#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

std::int64_t BytesCopied(Tenant& tenant, Direction direction) {
  return tenant.account.copies(direction).bytes;
}

TEST_P(Gpu, CopiesAreLazyMadeOnceAndCounted) {
  constexpr std::int64_t kBytes = 2 * kMiB;
  const std::unique_ptr<Upload> upload =
      session_->BeginUpload({.dtype = DType::kUint8, .shape = {kBytes}}, placement_);
  std::fill_n(Ok(upload->Claim(kBytes)), kBytes, std::byte{3});
  Ok(upload->Finish());
  EXPECT_EQ(BytesCopied(*tenant_, Direction::kHostToDevice), 0);

  const auto other = OpenSession();
  const ValuePtr copy = Queue(*session_, "concat", {upload->value()})[0];
  const ValuePtr sum = Queue(*other, "add", {upload->value(), copy})[0];
  for (int reads = 0; reads < 2; ++reads)
    EXPECT_EQ(Ok(Fetch(sum)).host_data()[kBytes - 1], std::byte{6});
  const ValuePtr on_host =
      Queue(*session_, "to_device", {sum}, {{"device", std::string("cpu")}})[0];
  EXPECT_EQ(Ok(Fetch(Queue(*session_, "concat", {on_host})[0])).placement(), Placement::kHost);

  Ok(Sync(*session_));
  for (const Direction direction : {Direction::kHostToHost, Direction::kHostToDevice,
                                    Direction::kDeviceToHost, Direction::kDeviceToDevice}) {
    EXPECT_EQ(BytesCopied(*tenant_, direction), kBytes) << static_cast<int>(direction);
  }
  EXPECT_GT(tenant_->account.copies(Direction::kHostToHost).nanoseconds, 0);
  EXPECT_GT(tenant_->account.copies(Direction::kDeviceToDevice).nanoseconds, 0);
}

TEST_P(Gpu, OnlyTheViewOfALargeResultIsDownloaded) {
  const ValuePtr part =
      Queue(*session_, "slice", {Filled(kMiB, 5)},
            {{"starts", IntList{9}}, {"stops", IntList{11}}, {"steps", IntList{1}}})[0];
  EXPECT_TRUE(Identical(Get(part), Vector(DType::kFloat32, {5, 5})));
  EXPECT_EQ(BytesCopied(*tenant_, Direction::kDeviceToHost), 8);
}

TEST_P(Gpu, WhenItFillsTheLongestUnusedGoToTheHostAndComeBack) {
  Start(kGiB, /*gpu_limit=*/(4 * kMiB) + (512 * kKiB));
  Values held;
  for (int i = 0; i < 10; ++i) held.push_back(Filled(kMiB, i));
  Ok(Sync(*session_));
  for (int i = 0; i < 10; ++i) EXPECT_EQ(held[i]->get()->host_data() != nullptr, i < 6) << i;
  EXPECT_EQ(BytesCopied(*tenant_, Direction::kDeviceToHost), 6 * kMiB);

  ValuePtr sum = held[0];
  for (int i = 1; i < 10; ++i) sum = Queue(*session_, "add", {sum, held[i]})[0];
  EXPECT_TRUE(Identical(Get(sum), Vector(DType::kFloat32, std::vector<Number>(kMiB / 4, 45))));
  EXPECT_LE(engine_->accelerator()->budget().peak(), engine_->accelerator()->budget().limit());
}

TEST_P(Gpu, AnOpsOwnOperandsAreNotEvicted) {
  Start(kGiB, /*gpu_limit=*/(2 * kMiB) + (512 * kKiB));
  const Values operands = {Filled(kMiB), Filled(kMiB)};
  EXPECT_TRUE(Fails(TryCall("add", operands), absl::StatusCode::kResourceExhausted, "cuda:0"));
  EXPECT_EQ(Call("dot", operands).values[0].real(), kMiB / 4);
}

TEST_P(Gpu, SessionsEvictEachOthersTensorsWithoutLosingThem) {
  constexpr int kSessions = 3;
  Start(kGiB, /*gpu_limit=*/3 * kMiB);
  Values seeds;
  for (int i = 0; i < 16; ++i) seeds.push_back(Filled(256 * kKiB, i));
  Values sums(kSessions);
  {
    std::vector<std::jthread> threads;
    threads.reserve(kSessions);
    for (ValuePtr& sum : sums) {
      threads.emplace_back([&] {
        const auto session = OpenSession();
        sum = seeds[0];
        for (const ValuePtr& seed : seeds) sum = Queue(*session, "add", {sum, seed})[0];
        EXPECT_TRUE(Sync(*session).ok());
      });
    }
  }
  for (const ValuePtr& sum : sums)
    EXPECT_TRUE(Identical(Get(sum), Vector(DType::kFloat32, std::vector<Number>(64 * kKiB, 120))));
}

}  // namespace
}  // namespace tensoryard::test
