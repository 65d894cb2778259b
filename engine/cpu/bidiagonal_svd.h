#pragma once

#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// The steps of LAPACK's gesdd for one large, nearly square matrix. Two of them are ours: the
// reduction of a real matrix to a bidiagonal, and turning the bidiagonal's vectors into the
// matrix's, in wider blocks and with a share of the columns for each core. The values must need no
// rescaling. Returns whether it converged.
absl::StatusOr<bool> BidiagonalSvd(CpuStream& stream, Team& team, const SvdArgs& args);

}  // namespace tensoryard::cpu
