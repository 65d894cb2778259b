// Plain numbers as operands.

#include <limits>

#include "client/local_server.h"
#include "client/ops.h"
#include "tests/support/assertions.h"

namespace tensoryard::client {
namespace {

using test::Fails;
using test::Ok;

class Numbers : public testing::Test {
 protected:
  // The vector (1, 2) in a dtype.
  Array Pair(DType dtype) const {
    const std::array<std::int8_t, 2> values = {1, 2};
    return Ok(Convert(Ok(session_.Put(std::span(values), {2})), dtype));
  }

  // The dtype and the first element of a result.
  static std::pair<DType, std::complex<double>> First(absl::StatusOr<std::vector<Result>> results) {
    const Array array = Ok(std::move(results))[0].array;
    const HostArray wide = Ok(Ok(Convert(array, DType::kComplex128)).Get());
    return {Ok(array.Type()).dtype, wide.as<std::complex<double>>()[0]};
  }

  static std::pair<DType, std::complex<double>> Is(DType dtype, std::complex<double> value) {
    return {dtype, value};
  }

  std::unique_ptr<LocalServer> server_ = Ok(LocalServer::Start({"--device=cpu"}));
  Session session_ = Ok(Session::Connect(server_->address()));
};

TEST_F(Numbers, KeepAnArraysDTypeUnlessTheyAreOfAHigherKind) {
  using enum DType;
  constexpr std::complex<double> kI(0, 1);
  for (const DType dtype : kAllDTypes) {
    SCOPED_TRACE(Name(dtype));
    const Array x = Pair(dtype);
    const bool is_narrow = dtype != kFloat64 && dtype != kComplex128 && !IsIntegerOrBool(dtype);
    EXPECT_EQ(First(Call("multiply", {x, true})), Is(dtype, 1));
    EXPECT_EQ(First(Call("subtract", {3, x})), Is(dtype == kBool ? kInt64 : dtype, 2));
    EXPECT_EQ(First(Call("add", {x, 0.5})), Is(IsIntegerOrBool(dtype) ? kFloat64 : dtype, 1.5));
    EXPECT_EQ(First(Call("add", {x, kI})), Is(is_narrow ? kComplex64 : kComplex128, {1, 1}));
  }
  EXPECT_EQ(Ok(session_.GetStats()).bytes_received, 2 * kAllDTypes.size());
}

TEST_F(Numbers, MustFitUnlessTheOpDoesNotNeedThemTo) {
  using enum DType;
  constexpr auto kLargest = std::numeric_limits<std::uint64_t>::max();
  const Array bytes = Pair(kUint8);
  for (const int value : {256, -1}) {
    EXPECT_TRUE(Fails(Call("add", {bytes, value}), absl::StatusCode::kInvalidArgument,
                      "does not fit in uint8"));
  }
  EXPECT_FALSE(Call("add", {Pair(kInt64), kLargest}).ok());
  EXPECT_FALSE(Call("add", {Pair(kUint64), -1}).ok());
  EXPECT_EQ(First(Call("add", {Pair(kUint64), kLargest})), Is(kUint64, 0));
  EXPECT_EQ(First(Call("greater", {bytes, -1})), Is(kBool, 1));
  EXPECT_EQ(First(Call("divide", {bytes, 1024})), Is(kFloat64, 1.0 / 1024));
  EXPECT_EQ(First(Call("less", {Pair(kFloat8E4M3), 1000})), Is(kBool, 1));
  EXPECT_EQ(First(Call("maximum", {Pair(kFloat8E4M3), 1e3})), Is(kFloat8E4M3, 448));
}

TEST_F(Numbers, ServeAsIndicesAndBesideConditions) {
  using enum DType;
  const Array x = Pair(kFloat32);
  EXPECT_EQ(First(Call("gather", {x, 1})), Is(kFloat32, 2));
  EXPECT_EQ(First(Call("scatter", {x, 7, 0})), Is(kFloat32, 7));
  EXPECT_EQ(First(Call("where", {Pair(kBool), 0.5, x})), Is(kFloat32, 0.5));
  EXPECT_EQ(First(Call("clip", {x, 1.5, 3})), Is(kFloat32, 1.5));
  EXPECT_TRUE(Fails(Call("add", {1, 2}), absl::StatusCode::kInvalidArgument, "must be an array"));
}

}  // namespace
}  // namespace tensoryard::client
