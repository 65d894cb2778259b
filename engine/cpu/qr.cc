// QR as a tree (TSQR): blocks of rows are factored apart, each within one core's cache, and the
// stack of their triangles is factored in turn. It is as stable as any Householder QR.

#include <algorithm>

#include "engine/core/status.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/lapack.h"
#include "engine/cpu/panel_qr.h"
#include "engine/cpu/stacks.h"
#include "engine/cpu/tiny_matrices.h"

namespace tensoryard::cpu {
namespace {

template <typename T>
class TreeQr {
 public:
  TreeQr(CpuStream& stream, Team& team, std::int64_t n, bool wants_q)
      : stream_(stream), team_(team), n_(n), wants_q_(wants_q) {}

  // `a` is dense, with `m` rows.
  absl::Status Factor(std::int64_t m, T* a, T* r) const {
    const std::int64_t blocks = BlockCount(m);
    if (blocks == 1 && n_ > 2 * PanelQr<T>::kWidth)
      return PanelQr<T>(stream_, m, n_, a).Factor(r, wants_q_);
    const std::int64_t most_rows = CeilDiv(m, blocks);
    const std::int64_t square = n_ * n_;
    TY_ASSIGN_OR_RETURN(const Block memory,
                        stream_.device().Allocate(Bytes(2 * blocks * square), stream_));
    T* const mixers = reinterpret_cast<T*>(memory.get());
    const Columns<T> stack = {mixers + (blocks * square), blocks * n_};

    // Calls `task(i, rows, block, copy)` with a dense copy of each block, and room after that.
    const auto for_each_block = [&](auto task) {
      return stream_.ForEachWithScratch(
          blocks, Bytes((most_rows * n_) + (2 * square)), [&](std::int64_t i, std::byte* scratch) {
            const std::int64_t first = (i * (m / blocks)) + std::min(i, m % blocks);
            const std::int64_t rows = (m / blocks) + (i < m % blocks ? 1 : 0);
            const Columns<T> block = {a + first, m};
            const Columns<T> copy = {reinterpret_cast<T*>(scratch), rows};
            CopyColumns(rows, copy, block);
            const Team::Token token(team_, /*wanted=*/blocks == 1 && m * square >= kWorthThreads);
            const BlasThreads threads(token);
            task(i, rows, block, copy);
          });
    };
    TY_RETURN_IF_ERROR(for_each_block([&](auto i, auto rows, auto block, auto copy) {
      Reflect(rows, copy, mixers + (i * square), stack.FromRow(i * n_));
      if (wants_q_) CopyColumns(rows, block, copy);
    }));
    if (blocks > 1) {
      TY_RETURN_IF_ERROR(Factor(blocks * n_, stack.data, r));
    } else {
      std::copy_n(stack.data, square, r);
      std::fill_n(stack.data, square, T{});
      for (std::int64_t j = 0; j < n_; ++j) stack[j][j] = Cast<T>(1);
    }
    if (!wants_q_) return absl::OkStatus();
    return for_each_block([&](auto i, auto rows, auto block, auto copy) {
      ApplyReflectors(rows, copy, mixers + (i * square), stack.FromRow(i * n_), block);
    });
  }

 private:
  // In multiply-adds.
  static constexpr std::int64_t kWorthThreads = 1 << 22;

  static std::int64_t Bytes(std::int64_t count) { return count * std::int64_t{sizeof(T)}; }

  // The stack above the blocks is extra work, which stays small while they are tall.
  std::int64_t BlockCount(std::int64_t m) const {
    const std::int64_t cached_rows = std::max(16 * n_, 256 * kKiB / Bytes(n_));
    const std::int64_t blocks = m / cached_rows;
    if (blocks >= team_.size()) return blocks / team_.size() * team_.size();
    const bool panels_fill_the_cores = n_ >= 4 * PanelQr<T>::kWidth * team_.size();
    if (panels_fill_the_cores || m * n_ * n_ < kWorthThreads) return 1;
    return std::clamp<std::int64_t>(m / (4 * n_), 1, team_.size());
  }

  void CopyColumns(std::int64_t rows, Columns<T> to, Columns<T> from) const {
    for (std::int64_t j = 0; j < n_; ++j) std::copy_n(from[j], rows, to[j]);
  }

  // Turns `v` into the reflectors of its own Q = I - v * mixer * adjoint(v).
  void Reflect(std::int64_t rows, Columns<T> v, T* mixer, Columns<T> r) const {
    std::fill_n(mixer, n_ * n_, T{});
    Lapack<T>::kGeqrt3(LAPACK_COL_MAJOR, rows, n_, v.data, v.leading, mixer, n_);
    for (std::int64_t j = 0; j < n_; ++j) {
      std::fill(std::copy_n(v[j], j + 1, r[j]), r[j] + n_, T{});
      *std::fill_n(v[j], j, T{}) = Cast<T>(1);
    }
  }

  // out = Q * `top`, where `top` is square and has zeros below it.
  void ApplyReflectors(std::int64_t rows, Columns<T> v, T* mixer, Columns<T> top,
                       Columns<T> out) const {
    T* const projected = v[n_];
    T* const mixed = projected + (n_ * n_);
    BlasGemm(n_, n_, n_, 1, v.AsInput(CblasConjTrans), top.AsInput(), 0, projected, n_);
    BlasGemm<T>(n_, n_, n_, 1, {mixer, n_}, {projected, n_}, 0, mixed, n_);
    BlasGemm<T>(rows, n_, n_, -1, v.AsInput(), {mixed, n_}, 0, out.data, out.leading);
    for (std::int64_t j = 0; j < n_; ++j) {
      for (std::int64_t i = 0; i < n_; ++i) out[j][i] = out[j][i] + top[j][i];
    }
  }

  CpuStream& stream_;
  Team& team_;
  const std::int64_t n_;
  const bool wants_q_;
};

}  // namespace

absl::Status CpuStream::Qr(const QrArgs& args) {
  TY_RETURN_IF_ERROR(CheckBlasIndices({args.m}));
  const std::int64_t elements = args.m * args.n;
  const StackWork work = {args.batch,
                          2 * static_cast<double>(elements) * static_cast<double>(args.n)};
  if (const auto tiny = TinyKernelsFor(args.dtype, args.batch, elements).qr)
    return ForEachRunOfMatrices(*this, work,
                                [&](auto first, auto count) { return tiny(args, first, count); })
        .status();
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    const TreeQr<T> tree(*this, team_, args.n, args.wants_q);
    const auto factor = [&](std::int64_t i, std::byte*) -> absl::StatusOr<bool> {
      TY_RETURN_IF_ERROR(tree.Factor(args.m, static_cast<T*>(args.a) + (i * elements),
                                     static_cast<T*>(args.r) + (i * args.n * args.n)));
      return true;
    };
    return ForEachMatrix(*this, work, factor).status();
  });
}

}  // namespace tensoryard::cpu
