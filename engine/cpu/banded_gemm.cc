#include "engine/cpu/banded_gemm.h"

#include <algorithm>

#include "engine/backend/core_turn.h"
#include "engine/backend/thresholds.h"
#include "engine/core/element.h"
#include "engine/core/sizes.h"
#include "engine/cpu/direct_gemm.h"
#include "engine/cpu/row_copy.h"

namespace tensoryard::cpu {
namespace {

// Up to this depth a band stays in L1 while the columns of `b` pass, and beyond it in L2.
constexpr std::int64_t kDeepestShallow = 96;
constexpr std::int64_t kShallowBandBytes = 24 * kKiB;
constexpr std::int64_t kDeepBandBytes = 192 * kKiB;
// In a deeper product, BLAS's copy of `b` pays for itself.
constexpr std::int64_t kDeepestBanded = 1024;

template <typename T>
void MultiplyInBands(const Stream& stream, const GemmArgs& args, std::int64_t index,
                     ResultPart part) {
  alignas(64) T band[kDeepBandBytes / sizeof(T)];
  const std::int64_t step = CeilDiv(args.k, CeilDiv(args.k, Threshold(256, 32)));
  const std::int64_t bytes = args.k <= kDeepestShallow ? kShallowBandBytes : kDeepBandBytes;
  // MultiplyDirectly takes three vectors of rows at a time.
  const std::int64_t lanes = DirectRowsInVector(args.accumulator);
  const std::int64_t height = bytes / std::int64_t{sizeof(T)} / step / (3 * lanes) * (3 * lanes);
  T* const c = static_cast<T*>(args.c) + (((index * args.n) + part.left) * args.m);
  const std::int64_t end = part.top + part.rows;
  for (std::int64_t next = part.top; next < end && !stream.cancelled(); next += height) {
    CoreTurn::GiveWayIfAsked();
    // A last band that is too short moves back, and stores some rows again.
    const std::int64_t top = std::max(std::min(next, end - lanes), part.top);
    const std::int64_t rows = std::min(height, end - top);
    const std::int64_t pitch = RoundUp(rows, lanes);
    for (std::int64_t k = 0; k < args.k; k += step) {
      const std::int64_t depth = std::min(step, args.k - k);
      const T* const from = static_cast<const T*>(args.a.data) + args.a.Offset(index, top, k);
      if (args.a.transpose) {
        CopyTransposed(sizeof(T), depth, rows, band, pitch, from, args.a.leading);
      } else {
        CopyRectangle(sizeof(T), depth, rows, band, {pitch, 1}, from, {args.a.leading, 1});
      }
      GemmOperand b = args.b;
      b.data = static_cast<const T*>(b.data) + b.Offset(index, k, part.left);
      MultiplyDirectly({.dtype = args.accumulator,
                        .m = rows,
                        .n = part.columns,
                        .k = depth,
                        .a = band,
                        .lda = pitch,
                        .b = b,
                        .c = c + top,
                        .ldc = args.m,
                        .adds = k > 0});
    }
  }
}

// Whether the part's columns, and those of `b`, are points of 2 to 4 coordinates with no gaps.
bool AreShortColumns(const GemmArgs& args, ResultPart part) {
  return std::min(args.m, args.k) >= 2 && std::max(args.m, args.k) <= 4 && part.rows == args.m &&
         !args.b.transpose && args.b.leading == args.k && part.columns >= 16;
}

template <typename T>
void MultiplyPoints(const GemmArgs& args, std::int64_t index, ResultPart part) {
  T matrix[4 * 4];
  for (std::int64_t i = 0; i < args.m; ++i) {
    for (std::int64_t k = 0; k < args.k; ++k)
      matrix[(i * args.k) + k] = static_cast<const T*>(args.a.data)[args.a.Offset(index, i, k)];
  }
  TransformPoints({.dtype = args.accumulator,
                   .count = part.columns,
                   .inputs = args.k,
                   .outputs = args.m,
                   .matrix = matrix,
                   .from = static_cast<const T*>(args.b.data) + args.b.Offset(index, 0, part.left),
                   .to = static_cast<T*>(args.c) + (((index * args.n) + part.left) * args.m)});
}

}  // namespace

bool IsBanded(const GemmArgs& args, ResultPart part) {
  if (!IsRealFloat(args.accumulator)) return false;
  const std::int64_t lanes = DirectRowsInVector(args.accumulator);
  if (args.k <= kDeepestShallow) return part.rows >= lanes || AreShortColumns(args, part);
  // Deeper bands beat BLAS only with 64-byte vectors, and only if there are enough columns to pay
  // for copying each band. With low thresholds, tests take this path on any processor.
  const bool has_wide_vectors = lanes * ItemSize(args.accumulator) >= Threshold(64, 16);
  return has_wide_vectors && args.k <= kDeepestBanded && 2 * part.rows >= lanes &&
         part.columns >= (args.a.transpose ? 64 : 16);
}

void MultiplyBanded(const Stream& stream, const GemmArgs& args, std::int64_t index,
                    ResultPart part) {
  VisitRealFloat(args.accumulator, [&]<typename T>(T) {
    if (AreShortColumns(args, part)) return MultiplyPoints<T>(args, index, part);
    MultiplyInBands<T>(stream, args, index, part);
  });
}

}  // namespace tensoryard::cpu
