// The kernels that work along lines, with each processor's loops and on the GPU.

#include <algorithm>

#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

// Of few digits, so that their products and sums are exact in any order.
Array WholeNumbers(DType dtype, const Shape& shape, std::mt19937_64& random) {
  return Converted(RandomArray(DType::kInt8, shape, random), dtype);
}

TEST_P(Parity, CorrelatesAnyNumberOfOutputs) {
  for (const DType dtype : {DType::kInt64, DType::kFloat32, DType::kFloat64, DType::kComplex64}) {
    for (const std::int64_t taps : {3, 300}) {
      for (const std::int64_t outputs : {1, 7, 20, 150}) {
        SCOPED_TRACE(absl::StrCat(dtype, ", ", taps, " taps, ", outputs, " outputs"));
        const Array x = WholeNumbers(dtype, {outputs + taps - 1}, random_);
        const Array kernel = WholeNumbers(dtype, {taps}, random_);
        Array expected = {{dtype, {outputs}}, std::vector<Number>(outputs)};
        for (std::int64_t i = 0; i < outputs; ++i) {
          for (std::int64_t j = 0; j < taps; ++j)
            expected.values[i] += x.values[i + j] * kernel.values[j];
        }
        EXPECT_TRUE(Identical(Call("correlate", {Put(x), Put(kernel)}), expected));
      }
    }
  }
}

TEST_P(Parity, PartitionsALineThatIsLongerThanTheCache) {
  constexpr std::int64_t kPlace = 100'000;
  for (const DType dtype : {DType::kInt32, DType::kFloat64}) {
    const Array x = Random(dtype, {270'001});
    const Array parted = Call("partition", {Put(x)}, {{"kth", IntList{kPlace}}});
    const Real chosen = parted.values[kPlace].real();
    const auto is_less = [&](Number value) { return value.real() < chosen; };
    const auto is_greater = [&](Number value) { return value.real() > chosen; };
    const auto place = parted.values.begin() + kPlace;
    EXPECT_EQ(std::count_if(parted.values.begin(), place, is_less),
              std::ranges::count_if(x.values, is_less));
    EXPECT_EQ(std::count_if(place, parted.values.end(), is_greater),
              std::ranges::count_if(x.values, is_greater));
    EXPECT_EQ(std::ranges::count(parted.values, Number(chosen)),
              std::ranges::count(x.values, Number(chosen)));
  }
}

}  // namespace
}  // namespace tensoryard::test
