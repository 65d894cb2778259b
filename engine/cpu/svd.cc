#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/cpu/bidiagonal_svd.h"
#include "engine/cpu/bidiagonalize.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/jacobi_svd.h"
#include "engine/cpu/lapack.h"

namespace tensoryard::cpu {
namespace {

constexpr std::int64_t kLargestIndex = std::numeric_limits<lapack_int>::max();
// Below this many elements, LAPACK is slower on several threads than on one.
constexpr std::int64_t kElementsWorthThreads = 128L * 128;

// The lengths of one call's work arrays.
struct WorkLengths {
  std::int64_t work;
  std::int64_t real_work;
  std::int64_t integer_work;
};

template <typename T>
struct WorkArrays {
  T* work;
  lapack_int length;  // -1 asks for the best length, which comes back in work[0].
  RealOf<T>* real_work;
  lapack_int* integer_work;
};

template <typename T>
std::int64_t Bytes(const WorkLengths& lengths) {
  return RoundUp((lengths.work * std::int64_t{sizeof(T)}) +
                     (lengths.real_work * std::int64_t{sizeof(RealOf<T>)}) +
                     (lengths.integer_work * std::int64_t{sizeof(lapack_int)}),
                 64);
}

template <typename T>
WorkArrays<T> Carve(std::byte* memory, const WorkLengths& lengths) {
  auto* work = reinterpret_cast<T*>(memory);
  auto* real_work = reinterpret_cast<RealOf<T>*>(work + lengths.work);
  return {.work = work,
          .length = static_cast<lapack_int>(lengths.work),
          .real_work = real_work,
          .integer_work = reinterpret_cast<lapack_int*>(real_work + lengths.real_work)};
}

// Factors matrix `index` of the batch, and returns LAPACK's `info`.
template <typename T>
lapack_int CallLapack(const SvdArgs& args, std::int64_t index, const WorkArrays<T>& arrays) {
  const bool has_vectors = args.vectors != SvdVectors::kNone;
  const char job = !has_vectors ? 'N' : args.vectors == SvdVectors::kFull ? 'A' : 'S';
  const auto m = static_cast<lapack_int>(args.m);
  const auto n = static_cast<lapack_int>(args.n);
  T* a = static_cast<T*>(args.a) + (index * m * n);
  auto* s = static_cast<RealOf<T>*>(args.s) + (index * n);
  T* u = has_vectors ? static_cast<T*>(args.u) + (index * m * args.u_columns()) : nullptr;
  T* vt = has_vectors ? static_cast<T*>(args.vt) + (index * n * n) : nullptr;
  const auto call = [&](auto... real_work) {
    if (args.driver == SvdDriver::kFast) {
      return Lapack<T>::kGesdd(LAPACK_COL_MAJOR, job, m, n, a, m, s, u, m, vt, n, arrays.work,
                               arrays.length, real_work..., arrays.integer_work);
    }
    return Lapack<T>::kGesvd(LAPACK_COL_MAJOR, job, job, m, n, a, m, s, u, m, vt, n, arrays.work,
                             arrays.length, real_work...);
  };
  if constexpr (kIsComplex<T>) {
    return call(arrays.real_work);
  } else {
    return call();
  }
}

template <typename T>
absl::StatusOr<WorkLengths> QueryWork(const SvdArgs& args) {
  const std::int64_t m = args.m;
  const std::int64_t n = args.n;
  const bool has_vectors = args.vectors != SvdVectors::kNone;
  // LAPACK's own size arithmetic overflows silently, so its largest terms are checked here first.
  const auto too_large = [&] {
    return InvalidArgument(
        "a %d by %d matrix%s needs an array of more than %d elements, which LAPACK cannot index", m,
        n, args.vectors == SvdVectors::kFull ? " with full_matrices" : "", kLargestIndex);
  };
  if (m > kLargestIndex || m * args.u_columns() > kLargestIndex) return too_large();
  const bool divides = has_vectors && args.driver == SvdDriver::kFast;
  WorkLengths lengths = {.work = 0, .real_work = 0, .integer_work = 8 * n};
  if constexpr (kIsComplex<T>) {
    // Clearly tall matrices go through QR, and need no real copy of their vectors.
    const std::int64_t rows = m >= 2 * n ? n : m;
    lengths.real_work = divides ? n * std::max((5 * n) + 7, (2 * rows) + (2 * n) + 1) : 7 * n;
  }
  const std::int64_t roughly = (divides ? 4 * n * n : 0) + (64 * (std::min(m, 2 * n) + n)) +
                               (args.vectors == SvdVectors::kFull ? 64 * m : 0);
  if (std::max(roughly, lengths.real_work) > kLargestIndex) return too_large();

  T best{};
  const BlasThreads one;
  if (const lapack_int info = CallLapack<T>(args, 0, {&best, -1, nullptr, nullptr}); info != 0) {
    return absl::InternalError(absl::StrFormat("LAPACK refused argument %d", -info));
  }
  // The length comes back as a float, which may have rounded down.
  const auto length = Cast<RealOf<T>>(best);
  lengths.work =
      std::min(Cast<std::int64_t>(std::nextafter(length, kLargest<RealOf<T>>)) + 1, kLargestIndex);
  return lengths;
}

// Where gesdd would neither rescale nor start with QR.
template <typename T>
absl::StatusOr<bool> SuitsBidiagonalSvd(CpuStream& stream, const SvdArgs& args) {
  if (args.batch != 1 || args.driver != SvdDriver::kFast || args.n < 128 || args.m >= 2 * args.n) {
    return false;
  }
  TY_ASSIGN_OR_RETURN(const double largest,
                      stream.MaxMagnitude({.dtype = ComponentType(args.dtype),
                                           .count = args.m * args.n * ComponentCount(args.dtype),
                                           .data = args.a}));
  const double smallest = Bidiagonalizer<RealOf<T>>::SafeMinimum();
  return largest >= smallest && largest <= 1 / smallest;
}

template <typename T>
absl::StatusOr<bool> JacobiOrLapack(CpuStream& stream, const SvdArgs& args,
                                    const WorkLengths& lengths) {
  std::atomic<bool> converged = true;
  TY_RETURN_IF_ERROR(stream.ForEachWithScratch(
      CeilDiv(args.batch, kJacobiGroup), std::max(Bytes<T>(lengths), JacobiScratchBytes(args)),
      [&](std::int64_t group, std::byte* scratch) {
        const std::int64_t first = group * kJacobiGroup;
        const std::int64_t count = std::min(kJacobiGroup, args.batch - first);
        const auto done = JacobiSvds(args, first, count, scratch);
        const BlasThreads one;
        for (std::int64_t i = 0; i < count; ++i) {
          if (!done[i] && CallLapack(args, first + i, Carve<T>(scratch, lengths)) != 0)
            converged = false;
        }
      }));
  return converged.load();
}

template <typename T>
absl::StatusOr<bool> SvdAs(CpuStream& stream, Team& team, const SvdArgs& args) {
  TY_ASSIGN_OR_RETURN(const bool suits, SuitsBidiagonalSvd<T>(stream, args));
  if (suits) return BidiagonalSvd(stream, team, args);
  TY_ASSIGN_OR_RETURN(const WorkLengths lengths, QueryWork<T>(args));
  if (SuitsJacobi(args)) return JacobiOrLapack<T>(stream, args, lengths);
  // Either each core takes matrices of its own, or all work on each.
  const std::int64_t elements = args.m * args.n;
  const bool together = elements >= kElementsWorthThreads && args.batch < team.size();
  const std::int64_t step = together ? args.batch : CeilDiv(1024, elements);
  std::atomic<bool> converged = true;
  TY_RETURN_IF_ERROR(stream.ForEachWithScratch(
      CeilDiv(args.batch, step), Bytes<T>(lengths), [&](std::int64_t task, std::byte* scratch) {
        const Team::Token token(team, together);
        const BlasThreads threads(token);
        const std::int64_t end = std::min(args.batch, (task + 1) * step);
        for (std::int64_t i = task * step; i < end && !stream.cancelled(); ++i) {
          if (CallLapack(args, i, Carve<T>(scratch, lengths)) != 0) converged = false;
        }
      }));
  return converged.load();
}

}  // namespace

absl::Status CpuStream::CheckSvdSize(const SvdArgs& args) {
  return VisitBlasType(args.dtype, [&]<typename T>(T) { return QueryWork<T>(args).status(); });
}

absl::StatusOr<bool> CpuStream::Svd(const SvdArgs& args) {
  return VisitBlasType(args.dtype, [&]<typename T>(T) { return SvdAs<T>(*this, team_, args); });
}

}  // namespace tensoryard::cpu
