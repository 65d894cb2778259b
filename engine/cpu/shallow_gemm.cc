#include "engine/cpu/shallow_gemm.h"

#include <algorithm>

#include "engine/core/element.h"
#include "engine/core/sizes.h"
#include "engine/cpu/direct_gemm.h"
#include "engine/cpu/row_copy.h"

namespace tensoryard::cpu {
namespace {

constexpr std::int64_t kDeepestShallow = 96;
// A band of the rows of `a` has this size at most, and stays in L1 while the columns of `b` pass.
constexpr std::int64_t kBandBytes = 24 * kKiB;

template <typename T>
void MultiplyInBands(const GemmArgs& args, std::int64_t index, ResultPart part) {
  alignas(64) T band[kBandBytes / sizeof(T)];
  // MultiplyDirectly takes three vectors of rows at a time.
  const std::int64_t lanes = DirectRowsInVector(args.accumulator);
  const std::int64_t height = std::ssize(band) / args.k / (3 * lanes) * (3 * lanes);
  GemmOperand b = args.b;
  b.data = static_cast<const T*>(b.data) + b.Offset(index, 0, part.left);
  T* const c = static_cast<T*>(args.c) + (((index * args.n) + part.left) * args.m);
  const std::int64_t end = part.top + part.rows;
  for (std::int64_t next = part.top; next < end; next += height) {
    // A last band that is too short moves back, and stores some rows again.
    const std::int64_t top = std::min(next, end - lanes);
    const std::int64_t rows = std::min(height, end - top);
    const T* const from = static_cast<const T*>(args.a.data) + args.a.Offset(index, top, 0);
    if (args.a.transpose) {
      CopyTransposed(sizeof(T), args.k, rows, band, rows, from, args.a.leading);
    } else {
      CopyRectangle(sizeof(T), args.k, rows, band, {rows, 1}, from, {args.a.leading, 1});
    }
    MultiplyDirectly({.dtype = args.accumulator,
                      .m = rows,
                      .n = part.columns,
                      .k = args.k,
                      .a = band,
                      .lda = rows,
                      .b = b,
                      .c = c + top,
                      .ldc = args.m});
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

bool IsShallow(const GemmArgs& args, ResultPart part) {
  return IsRealFloat(args.accumulator) && args.k <= kDeepestShallow &&
         (part.rows >= DirectRowsInVector(args.accumulator) || AreShortColumns(args, part));
}

void MultiplyShallow(const GemmArgs& args, std::int64_t index, ResultPart part) {
  VisitRealFloat(args.accumulator, [&]<typename T>(T) {
    (AreShortColumns(args, part) ? MultiplyPoints<T> : MultiplyInBands<T>)(args, index, part);
  });
}

}  // namespace tensoryard::cpu
