#pragma once

// Householder QR by panels of columns, for matrices that are not much taller than wide. Each core
// updates its own panels, and whoever updates the next one goes on to factor it.

#include <algorithm>

#include "engine/backend/device.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/lapack.h"

namespace tensoryard::cpu {

// A column-major matrix, whose extents the user keeps track of.
template <typename T>
struct Columns {
  T* operator[](std::int64_t column) const { return data + (column * leading); }
  Columns FromRow(std::int64_t row) const { return {data + row, leading}; }
  BlasInput<T> AsInput(CBLAS_TRANSPOSE operation = CblasNoTrans) const {
    return {data, leading, operation};
  }

  T* data;
  std::int64_t leading;
};

template <typename T>
class PanelQr {
 public:
  static constexpr std::int64_t kWidth = 128;

  // `a` is dense, and m is at least n.
  PanelQr(CpuStream& stream, std::int64_t m, std::int64_t n, T* a)
      : stream_(stream), m_(m), n_(n), a_{a, m} {}

  // Writes R to `r`. With `wants_q`, it leaves Q in place of `a`.
  absl::Status Factor(T* r, bool wants_q) const {
    const std::int64_t panels = CeilDiv(n_, kWidth);
    TY_ASSIGN_OR_RETURN(
        const Block memory,
        stream_.device().Allocate(((panels * kSquare) + (m_ * kWidth)) * kSize, stream_));
    T* const mixers = reinterpret_cast<T*>(memory.get());
    for (std::int64_t next = 0; next < panels; ++next) {
      const std::int64_t last = next - 1;
      TY_RETURN_IF_ERROR(
          ForPanels(next, next == 0 ? 1 : panels, [&](std::int64_t panel, T* scratch) {
            if (next > 0)
              Apply(last, Diagonal(last), {mixers + (last * kSquare), kWidth, CblasConjTrans},
                    panel, scratch);
            if (panel == next) Reflect(panel, mixers + (panel * kSquare), {r, n_});
          }));
    }
    const Columns<T> reflectors = {mixers + (panels * kSquare), m_};
    for (std::int64_t own = panels - 1; wants_q && own >= 0; --own) {
      const std::int64_t rows = m_ - (own * kWidth);
      for (std::int64_t j = 0; j < WidthOf(own); ++j) {
        std::copy_n(Diagonal(own)[j], rows, reflectors[j]);
        std::fill_n(Diagonal(own)[j], rows, T{});
        Diagonal(own)[j][j] = Cast<T>(1);
      }
      TY_RETURN_IF_ERROR(ForPanels(own, panels, [&](std::int64_t panel, T* scratch) {
        Apply(own, reflectors, {mixers + (own * kSquare), kWidth}, panel, scratch);
      }));
    }
    return absl::OkStatus();
  }

 private:
  static constexpr std::int64_t kSquare = kWidth * kWidth;
  static constexpr std::int64_t kSize = sizeof(T);

  std::int64_t WidthOf(std::int64_t panel) const { return std::min(kWidth, n_ - (panel * kWidth)); }
  Columns<T> Diagonal(std::int64_t panel) const {
    return {a_[panel * kWidth] + (panel * kWidth), m_};
  }

  absl::Status ForPanels(std::int64_t first, std::int64_t end,
                         absl::FunctionRef<void(std::int64_t, T*)> task) const {
    return stream_.ForEachWithScratch(end - first, 2 * kSquare * kSize,
                                      [&](std::int64_t i, std::byte* scratch) {
                                        const BlasThreads one_thread;
                                        task(first + i, reinterpret_cast<T*>(scratch));
                                      });
  }

  // Factors a panel and moves its part of R to `r`. The panel is left holding the reflectors, with
  // their implicit ones and zeros written out.
  void Reflect(std::int64_t panel, T* mixer, Columns<T> r) const {
    const std::int64_t first = panel * kWidth;
    std::fill_n(mixer, kSquare, T{});
    Lapack<T>::kGeqrt3(LAPACK_COL_MAJOR, m_ - first, WidthOf(panel), Diagonal(panel).data, m_,
                       mixer, kWidth);
    for (std::int64_t j = first; j < first + WidthOf(panel); ++j) {
      std::fill(std::copy_n(a_[j], j + 1, r[j]), r[j] + n_, T{});
      *std::fill_n(a_[j], j, T{}) = Cast<T>(1);
    }
  }

  // Multiplies `panel` by I - v * mixer * adjoint(v), where v is the reflectors of panel `own`.
  void Apply(std::int64_t own, Columns<T> v, const BlasInput<T>& mixer, std::int64_t panel,
             T* scratch) const {
    const std::int64_t rows = m_ - (own * kWidth);
    const std::int64_t k = WidthOf(own);
    const std::int64_t width = WidthOf(panel);
    T* const target = a_[panel * kWidth] + (own * kWidth);
    T* const mixed = scratch + kSquare;
    BlasGemm<T>(k, width, rows, 1, v.AsInput(CblasConjTrans), {target, m_}, 0, scratch, k);
    BlasGemm<T>(k, width, k, 1, mixer, {scratch, k}, 0, mixed, k);
    BlasGemm<T>(rows, width, k, -1, v.AsInput(), {mixed, k}, 1, target, m_);
  }

  CpuStream& stream_;
  const std::int64_t m_;
  const std::int64_t n_;
  const Columns<T> a_;
};

}  // namespace tensoryard::cpu
