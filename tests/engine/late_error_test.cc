// A GPU finds a bad index after its op has returned. Clients must see what they would on the host.

#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

class LateErrors : public Rig {
 protected:
  ValuePtr Picked(Real index) {
    return Queue(
        *session_, "gather",
        {Put(Vector(DType::kFloat32, {1, 2, 4})), Put(Vector(DType::kInt64, {0, index}))})[0];
  }
  template <typename Outcome>
  static testing::AssertionResult NamesTheIndex(const Outcome& outcome) {
    return Fails(outcome, absl::StatusCode::kOutOfRange, "gather: index 3 is out of range");
  }
};

TEST_P(LateErrors, PassToWhatDependsOnThemAndToNothingElse) {
  ValuePtr spoilt = Picked(3);
  ValuePtr sound = Picked(2);
  // More checks than can be pending at once.
  for (int round = 0; round < 600; ++round) {
    spoilt = Queue(*session_, "add", {spoilt, Picked(1)})[0];
    sound = Queue(*session_, "add", {sound, Picked(1)})[0];
  }
  EXPECT_TRUE(Identical(Get(sound), Vector(DType::kFloat32, {601, 1204})));
  EXPECT_TRUE(NamesTheIndex(Fetch(spoilt)));
}

TEST_P(LateErrors, AreGivenOnceByASyncUnlessAReadGaveThem) {
  Picked(3);
  EXPECT_TRUE(NamesTheIndex(Sync(*session_)));
  Ok(Sync(*session_));
  EXPECT_TRUE(NamesTheIndex(Fetch(Picked(3))));
  Ok(Sync(*session_));
}

TEST_P(LateErrors, KeepAValueFromBeingStoredOrLeavingTheGpu) {
  EXPECT_TRUE(NamesTheIndex(Update(*session_, {.name = "x"}, {Picked(3)})));
  EXPECT_EQ(tenant_->names.size(), 0);
  for (const char* codec : {"none", "zstd", "int8"})
    EXPECT_TRUE(NamesTheIndex(
        Fetch(Queue(*session_, "compress", {Picked(3)}, {{"codec", std::string(codec)}})[0])));
  EXPECT_TRUE(NamesTheIndex(
      Fetch(Queue(*session_, "to_device", {Picked(3)}, {{"device", std::string("cpu")}})[0])));
  Ok(Sync(*session_));
}

TEST_P(LateErrors, ComeBeforeTheErrorsThatTheyCause) {
  const Values singular = Queue(*session_, "broadcast_to", {Picked(3)}, {{"shape", IntList{2, 2}}});
  EXPECT_TRUE(NamesTheIndex(Fetch(Queue(*session_, "inv", singular)[0])));
}

INSTANTIATE_TEST_SUITE_P(On, LateErrors, testing::Values("cpu", "simulated_cuda", "cuda"),
                         DeviceLabel);

}  // namespace
}  // namespace tensoryard::test
