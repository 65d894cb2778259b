#include "engine/ops/fourier_plan.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

using Number = FourierPlan::Number;
constexpr std::array<std::int64_t, 7> kRadices = {4, 2, 3, 5, 7, 11, 13};

// Zero if it has none.
std::int64_t RadixOf(std::int64_t length) {
  const auto* found =
      std::ranges::find_if(kRadices, [&](std::int64_t radix) { return length % radix == 0; });
  return found == kRadices.end() ? 0 : *found;
}

// exp(-2 pi i k / n) for k in [0, n), exact at the quarter turns.
Number RootOfUnity(std::int64_t k, std::int64_t n) {
  const std::int64_t quarters = ((4 * k) + (n / 2)) / n;
  const double angle =
      std::numbers::pi / 2 * static_cast<double>((4 * k) - (quarters * n)) / static_cast<double>(n);
  Number root = {std::cos(angle), -std::sin(angle)};
  for (std::int64_t i = 0; i < quarters; ++i) root = {root.imag, -root.real};
  return root;
}

// One of Stockham's passes: `stride` interleaved transforms of length `radix * count` become
// `radix` times as many of length `count`.
template <int kRadix>
void FourierPass(std::int64_t radix, std::int64_t count, std::int64_t stride, const Number* roots,
                 const Number* from, Number* to) {
  if (kRadix != 0) radix = kRadix;
  const std::int64_t gap = count * stride;
  for (std::int64_t p = 0; p < count; ++p) {
    for (std::int64_t q = 0; q < stride; ++q) {
      const Number* in = from + (p * stride) + q;
      Number* out = to + (p * radix * stride) + q;
      if constexpr (kRadix == 4) {
        const Number even_sum = in[0] + in[2 * gap];
        const Number even_difference = in[0] - in[2 * gap];
        const Number odd_sum = in[gap] + in[3 * gap];
        const Number turned = {in[gap].imag - in[3 * gap].imag, in[3 * gap].real - in[gap].real};
        out[0] = even_sum + odd_sum;
        out[stride] = (even_difference + turned) * roots[p * stride];
        out[2 * stride] = (even_sum - odd_sum) * roots[2 * p * stride];
        out[3 * stride] = (even_difference - turned) * roots[3 * p * stride];
      } else {
        for (std::int64_t k = 0; k < radix; ++k) {
          Number sum = in[0];
          for (std::int64_t j = 1; j < radix; ++j)
            sum = sum + (in[j * gap] * roots[j * k % radix * gap]);
          out[k * stride] = sum * roots[k * p * stride];
        }
      }
    }
  }
}

}  // namespace

absl::StatusOr<FourierPlan> FourierPlan::Create(const Executor& host, std::int64_t length) {
  std::int64_t rest = length;
  while (RadixOf(rest) != 0) rest /= RadixOf(rest);
  const auto smooth =
      rest == 1 ? length
                : static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * length)));
  TY_ASSIGN_OR_RETURN(const Tensor roots, host.Allocate({DType::kComplex128, {smooth}}));
  TY_RETURN_IF_ERROR(ForEachItem(host, smooth, 20, [&](std::int64_t k) {
    ElementsOf<Number>(roots)[k] = RootOfUnity(k, smooth);
  }));
  FourierPlan plan(length, smooth, roots);
  if (rest == 1) return plan;

  TY_ASSIGN_OR_RETURN(const Tensor table, host.Zeros({DType::kComplex128, {length + smooth}}));
  TY_ASSIGN_OR_RETURN(const Tensor scratch, host.Allocate(roots.type()));
  Number* chirp = ElementsOf<Number>(table);
  Number* filter = chirp + length;
  for (std::int64_t k = 0, square = 0; k < length;
       square = (square + (2 * k++) + 1) % (2 * length)) {
    chirp[k] = RootOfUnity(square, 2 * length);
    filter[k] = filter[(smooth - k) % smooth] =
        Conjugate(chirp[k]) * Number{1 / static_cast<double>(smooth), 0};
  }
  plan.TransformSmooth(filter, ElementsOf<Number>(scratch));
  plan.chirp_ = table;
  return plan;
}

void FourierPlan::TransformSmooth(Number* line, Number* scratch) const {
  Number* from = line;
  Number* to = scratch;
  for (std::int64_t left = smooth_length_, stride = 1; left > 1; std::swap(from, to)) {
    const std::int64_t radix = RadixOf(left);
    const auto pass = radix == 4   ? FourierPass<4>
                      : radix == 2 ? FourierPass<2>
                      : radix == 3 ? FourierPass<3>
                      : radix == 5 ? FourierPass<5>
                                   : FourierPass<0>;
    left /= radix;
    pass(radix, left, stride, ElementsOf<Number>(roots_), from, to);
    stride *= radix;
  }
  if (from != line) std::copy_n(from, smooth_length_, line);
}

void FourierPlan::Forward(Number* line, Number* scratch) const {
  if (!chirp_) return TransformSmooth(line, scratch);
  const Number* chirp = ElementsOf<Number>(*chirp_);
  Number* padded = scratch + smooth_length_;
  for (std::int64_t k = 0; k < smooth_length_; ++k)
    padded[k] = k < length_ ? line[k] * chirp[k] : Number{};
  TransformSmooth(padded, scratch);
  for (std::int64_t k = 0; k < smooth_length_; ++k)
    padded[k] = Conjugate(padded[k] * chirp[length_ + k]);
  TransformSmooth(padded, scratch);
  for (std::int64_t k = 0; k < length_; ++k) line[k] = Conjugate(padded[k]) * chirp[k];
}

}  // namespace tensoryard
