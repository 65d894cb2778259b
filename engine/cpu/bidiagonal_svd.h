#pragma once

#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// Follows the steps of LAPACK's gesdd for one large, nearly square matrix, and returns whether it
// converged. Two steps are our own: the reduction of a real matrix to a bidiagonal, and turning the
// bidiagonal's vectors into the matrix's, in wider blocks and with a share of the columns for each
// core. The matrix must need no rescaling.
absl::StatusOr<bool> BidiagonalSvd(CpuStream& stream, Team& team, const SvdArgs& args);

}  // namespace tensoryard::cpu
