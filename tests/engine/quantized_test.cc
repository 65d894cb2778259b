#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

// The groups reach each of the CPU's steps, and leave a shorter one at the end of a row.
TEST_P(Parity, QuantizedProductsAreThoseOfTheDecodedMatrix) {
  constexpr std::int64_t kColumns = 150;
  const Array w = Random(DType::kFloat32, {11, kColumns});
  Real largest = 0;
  for (const Number value : w.values) largest = std::max(largest, std::abs(value));
  for (const std::int64_t bits : {8, 4}) {
    for (const std::int64_t group : {10, 32, 128}) {
      SCOPED_TRACE(absl::StrCat(bits, " bits in groups of ", group));
      Attributes format = {{"bits", bits}, {"group", group}};
      const ValuePtr blocks = Put(Call("quantize", {Put(w)}, format));
      format.emplace_back("columns", kColumns);
      const Array decoded = Call("dequantize", {blocks}, format);
      const Real half_step = largest / static_cast<Real>((1 << bits) - 1);
      EXPECT_TRUE(Within(half_step + (2 * Epsilon(DType::kFloat32) * largest), decoded, w));
      for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
        for (const std::int64_t vectors : {1, 2, 7}) {
          const Array x = Random(dtype, {vectors, kColumns});
          Array exact = Product(x, Transposed(decoded));
          exact.type.dtype = dtype;
          const Array actual = Call("quantized_matmul", {blocks, Put(x)}, format);
          const auto size = [](Number value) { return Number(std::abs(value)); };
          const Array terms = Product(Mapped(x, size), Transposed(Mapped(decoded, size)));
          EXPECT_TRUE(AllMatch(actual, exact, [&](Number a, Number b, std::size_t i) {
            return std::abs(a - b) <= 4 * Epsilon(dtype) * terms.values[i].real();
          }));
        }
      }
    }
  }
}

}  // namespace
}  // namespace tensoryard::test
