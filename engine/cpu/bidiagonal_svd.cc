#include "engine/cpu/bidiagonal_svd.h"

#include <algorithm>
#include <vector>

#include "engine/backend/device.h"
#include "engine/core/status.h"
#include "engine/cpu/bidiagonalize.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/lapack.h"

namespace tensoryard::cpu {
namespace {

// LAPACK's 32 leaves gemm too little to do for each element that it loads.
constexpr std::int64_t kReflectorBlock = 96;

// A product of Householder reflectors. Reflector j lies below the diagonal in column j.
template <typename T>
struct Reflectors {
  std::int64_t blocks() const { return CeilDiv(count, kReflectorBlock); }

  // Makes block `i` read as I - v * mixer * adjoint(v).
  void Prepare(std::int64_t i) const {
    const std::int64_t first = i * kReflectorBlock;
    const std::int64_t width = std::min(kReflectorBlock, count - first);
    T* const v = data + (first * (leading + 1));
    for (std::int64_t j = 0; j < width; ++j) *std::fill_n(v + (j * leading), j, T{}) = Cast<T>(1);
    std::fill_n(Mixer(i), kReflectorBlock * kReflectorBlock, T{});
    Lapack<T>::kLarft(LAPACK_COL_MAJOR, 'F', 'C', rows - first, width, v, leading, tau + first,
                      Mixer(i), kReflectorBlock);
  }

  // c = product * c. `scratch` has room for twice kReflectorBlock rows of c.
  void Apply(T* c, std::int64_t ldc, std::int64_t columns, T* scratch) const {
    T* const mixed = scratch + (kReflectorBlock * columns);
    for (std::int64_t i = blocks(); i-- > 0;) {
      const std::int64_t first = i * kReflectorBlock;
      const std::int64_t width = std::min(kReflectorBlock, count - first);
      const T* const v = data + (first * (leading + 1));
      BlasGemm<T>(width, columns, rows - first, 1, {v, leading, CblasConjTrans}, {c + first, ldc},
                  0, scratch, width);
      BlasGemm<T>(width, columns, width, 1, {Mixer(i), kReflectorBlock}, {scratch, width}, 0, mixed,
                  width);
      BlasGemm<T>(rows - first, columns, width, -1, {v, leading}, {mixed, width}, 1, c + first,
                  ldc);
    }
  }

  T* Mixer(std::int64_t i) const { return mixers + (i * kReflectorBlock * kReflectorBlock); }

  std::int64_t rows;
  std::int64_t count;
  T* data;
  std::int64_t leading;
  const T* tau;
  T* mixers;
};

// to[j * ldt + i] = Cast(Conjugate(from[i * ldf + j])), in tiles that stay in cache.
template <typename To, typename From>
void CopyAdjoint(std::int64_t rows, std::int64_t columns, To* to, std::int64_t ldt,
                 const From* from, std::int64_t ldf) {
  constexpr std::int64_t kTile = 8;
  for (std::int64_t top = 0; top < rows; top += kTile) {
    for (std::int64_t j = 0; j < columns; ++j) {
      for (std::int64_t i = top; i < std::min(rows, top + kTile); ++i) {
        to[(j * ldt) + i] = Cast<To>(Conjugate(from[(i * ldf) + j]));
      }
    }
  }
}

// a = Q * B * adjoint(P), and B = small_u * diag(s) * small_vt.
template <typename T>
class Bidiagonalization {
 public:
  using Real = RealOf<T>;

  Bidiagonalization(CpuStream& stream, Team& team, const SvdArgs& args)
      : stream_(stream), team_(team), args_(args), m_(args.m), n_(args.n) {}

  absl::StatusOr<bool> Run() {
    if (!has_vectors()) return FactorBidiagonal();
    TY_ASSIGN_OR_RETURN(const Block small, Allocate<Real>(2 * n_ * n_));
    small_u_ = reinterpret_cast<Real*>(small.get());
    small_vt_ = small_u_ + (n_ * n_);
    TY_ASSIGN_OR_RETURN(const bool converged, FactorBidiagonal());
    if (converged) TY_RETURN_IF_ERROR(TransformBack());
    return converged;
  }

 private:
  bool has_vectors() const { return args_.vectors != SvdVectors::kNone; }

  template <typename Element>
  absl::StatusOr<Block> Allocate(std::int64_t count) const {
    return stream_.device().Allocate(count * std::int64_t{sizeof(Element)}, stream_);
  }

  absl::StatusOr<bool> FactorBidiagonal() {
    const std::int64_t reduction_work =
        kIsComplex<T> ? 64 * (m_ + n_) : Bidiagonalizer<Real>::WorkLength(m_, n_, team_.size());
    const std::int64_t division_work = (has_vectors() ? 3 * n_ * n_ : 0) + (4 * n_);
    TY_ASSIGN_OR_RETURN(const Block work,
                        Allocate<Real>(std::max(2 * reduction_work, division_work)));
    std::vector<Real> above(n_);
    std::vector<lapack_int> integers(8 * n_);
    auto* const diagonal = static_cast<Real*>(args_.s);
    auto* const a = static_cast<T*>(args_.a);
    const Team::Token token(team_);
    if constexpr (!kIsComplex<T>) {
      Bidiagonalizer<T>(token, m_, n_, a, reinterpret_cast<T*>(work.get()))
          .Run({diagonal, above.data(), tau_q_.data(), tau_p_.data()},
               [&] { return stream_.cancelled(); });
    }
    const BlasThreads threads(token);
    if constexpr (kIsComplex<T>) {
      Lapack<T>::kGebrd(LAPACK_COL_MAJOR, m_, n_, a, m_, diagonal, above.data(), tau_q_.data(),
                        tau_p_.data(), reinterpret_cast<T*>(work.get()), reduction_work);
    }
    TY_RETURN_IF_ERROR(stream_.CancellationStatus());
    return kBdsdc<Real>(LAPACK_COL_MAJOR, 'U', has_vectors() ? 'I' : 'N', n_, diagonal,
                        above.data(), small_u_, n_, small_vt_, n_, nullptr, nullptr,
                        reinterpret_cast<Real*>(work.get()), integers.data()) == 0;
  }

  absl::Status TransformBack() const {
    const std::int64_t mixers = RoundUp(n_, kReflectorBlock) * kReflectorBlock;
    TY_ASSIGN_OR_RETURN(const Block memory, Allocate<T>((2 * mixers) + (n_ * n_)));
    T* const first_mixer = reinterpret_cast<T*>(memory.get());
    T* const a = static_cast<T*>(args_.a);
    // P leaves the first row alone. Its reflectors lie in the rows of `a`, conjugated.
    const Reflectors<T> q = {m_, n_, a, m_, tau_q_.data(), first_mixer};
    const Reflectors<T> p = {n_ - 1, n_ - 1,        first_mixer + (2 * mixers),
                             n_,     tau_p_.data(), first_mixer + mixers};
    TY_RETURN_IF_ERROR(stream_.ForEach(p.blocks(), [&](std::int64_t i) {
      const std::int64_t first = i * kReflectorBlock;
      CopyAdjoint(p.rows - first, std::min(kReflectorBlock, p.count - first),
                  p.data + (first * (n_ + 1)), n_, a + ((first + 1) * m_) + first, m_);
    }));
    TY_RETURN_IF_ERROR(stream_.ForEach(q.blocks() + p.blocks(), [&](std::int64_t i) {
      const BlasThreads one;
      i < q.blocks() ? q.Prepare(i) : p.Prepare(i - q.blocks());
    }));

    const std::int64_t share =
        std::clamp<std::int64_t>(RoundUp(CeilDiv(n_, team_.size()), 16), 64, 256);
    const std::int64_t u_shares = CeilDiv(args_.u_columns(), share);
    const std::int64_t bytes = ((2 * kReflectorBlock) + n_) * share * std::int64_t{sizeof(T)};
    return stream_.ForEachWithScratch(
        u_shares + CeilDiv(n_, share), bytes, [&](auto i, auto* room) {
          const BlasThreads one;
          T* const scratch = reinterpret_cast<T*>(room);
          const std::int64_t first = (i < u_shares ? i : i - u_shares) * share;
          if (i < u_shares)
            return ColumnsOfU(q, first, std::min(share, args_.u_columns() - first), scratch);
          RowsOfVt(p, first, std::min(share, n_ - first), scratch);
        });
  }

  void ColumnsOfU(const Reflectors<T>& q, std::int64_t first, std::int64_t count,
                  T* scratch) const {
    T* const u = static_cast<T*>(args_.u);
    std::fill_n(u + (first * m_), count * m_, T{});
    for (std::int64_t j = first; j < first + count; ++j) {
      if (j >= n_) u[(j * m_) + j] = Cast<T>(1);
      for (std::int64_t i = 0; i < n_ && j < n_; ++i)
        u[(j * m_) + i] = Cast<T>(small_u_[(j * n_) + i]);
    }
    q.Apply(u + (first * m_), m_, count, scratch);
  }

  void RowsOfVt(const Reflectors<T>& p, std::int64_t first, std::int64_t count, T* v) const {
    CopyAdjoint(n_, count, v, n_, small_vt_ + first, n_);
    p.Apply(v + 1, n_, count, v + (count * n_));
    CopyAdjoint(count, n_, static_cast<T*>(args_.vt) + first, n_, v, n_);
  }

  CpuStream& stream_;
  Team& team_;
  const SvdArgs& args_;
  const std::int64_t m_;
  const std::int64_t n_;
  std::vector<T> tau_q_ = std::vector<T>(n_);
  std::vector<T> tau_p_ = std::vector<T>(n_);
  Real* small_u_ = nullptr;
  Real* small_vt_ = nullptr;
};

}  // namespace

absl::StatusOr<bool> BidiagonalSvd(CpuStream& stream, Team& team, const SvdArgs& args) {
  return VisitBlasType(
      args.dtype, [&]<typename T>(T) { return Bidiagonalization<T>(stream, team, args).Run(); });
}

}  // namespace tensoryard::cpu
