#pragma once

// SVDs of small real matrices by one-sided Jacobi, with a matrix in each lane of a vector. LAPACK
// spends its time on such matrices in scalar code.

#include <bitset>
#include <cstddef>

#include "engine/backend/matrix_args.h"
#include "engine/core/element.h"

namespace tensoryard::cpu {

inline constexpr std::int64_t kJacobiGroup = 8;
inline constexpr std::int64_t kMostJacobiColumns = 24;

inline bool SuitsJacobi(const SvdArgs& args) {
  return args.batch >= kJacobiGroup && args.driver == SvdDriver::kFast && !IsComplex(args.dtype) &&
         args.n <= kMostJacobiColumns && args.m <= 64 && args.u_columns() == args.n;
}

inline std::int64_t JacobiScratchBytes(const SvdArgs& args) {
  return (args.m + args.n) * args.n * kJacobiGroup * std::int64_t{sizeof(double)};
}

// Factors up to kJacobiGroup matrices from `first` on, without changing the input. Returns a bit
// for each matrix that is done. One of too low a rank, or too wide a range of values, is not.
std::bitset<kJacobiGroup> JacobiSvds(const SvdArgs& args, std::int64_t first, std::int64_t count,
                                     std::byte* scratch);

}  // namespace tensoryard::cpu
