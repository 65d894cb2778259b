#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_stream.h"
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

// How many matrices are factored at once, each on one thread with its own workspace.
int Lanes(const SvdArgs& args, const Team& team) {
  const bool is_small = args.m * args.n < kElementsWorthThreads;
  if (is_small && args.batch * args.m * args.n < 1024) return 1;
  return is_small || args.batch >= team.size()
             ? static_cast<int>(std::min<std::int64_t>(args.batch, team.size()))
             : 1;
}

template <typename T>
absl::StatusOr<bool> SvdAs(CpuStream& stream, Team& team, const SvdArgs& args) {
  TY_ASSIGN_OR_RETURN(const WorkLengths lengths, QueryWork<T>(args));
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> converged = true;
  const auto run_lane = [&](std::int64_t lane) {
    const WorkArrays<T> arrays =
        Carve<T>(static_cast<std::byte*>(args.workspace) + (lane * Bytes<T>(lengths)), lengths);
    for (std::int64_t i = next++; i < args.batch && !stream.cancelled(); i = next++) {
      if (CallLapack(args, i, arrays) != 0) converged = false;
    }
  };
  if (const int lanes = Lanes(args, team); lanes > 1 || args.m * args.n < kElementsWorthThreads) {
    TY_RETURN_IF_ERROR(stream.ForEach(lanes, [&](std::int64_t lane) {
      const BlasThreads one;
      run_lane(lane);
    }));
  } else {
    const Team::Token token(team);
    const BlasThreads threads(token);
    run_lane(0);
    TY_RETURN_IF_ERROR(stream.CancellationStatus());
  }
  return converged.load();
}

}  // namespace

absl::StatusOr<std::int64_t> CpuStream::SvdWorkspaceBytes(const SvdArgs& args) {
  return VisitBlasType(args.dtype, [&]<typename T>(T) -> absl::StatusOr<std::int64_t> {
    TY_ASSIGN_OR_RETURN(const WorkLengths lengths, QueryWork<T>(args));
    return Lanes(args, team_) * Bytes<T>(lengths);
  });
}

absl::StatusOr<bool> CpuStream::Svd(const SvdArgs& args) {
  return VisitBlasType(args.dtype, [&]<typename T>(T) { return SvdAs<T>(*this, team_, args); });
}

}  // namespace tensoryard::cpu
