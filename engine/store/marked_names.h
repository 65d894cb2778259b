#pragma once

// Keeps a change to part of a name from spoiling the quantized or sparse matrix that it holds.

#include <span>

#include "engine/memory/tensor.h"
#include "engine/store/change.h"

namespace tensoryard {

// Checks any change but a store against the name's mark. A sparse matrix takes none but a delete.
// A quantized one takes whole rows of blocks, and a mark that comes with them must be its own.
absl::Status CheckSuitsMark(const Change& change, std::span<const Tensor> operands,
                            const NameInfo& existing);

// Whether the change's attrs are nothing but the mark of the rows that it appends or assigns. Such
// attrs leave the name's own as they are.
bool OnlyDescribesRows(const Change& change);

}  // namespace tensoryard
