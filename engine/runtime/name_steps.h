#pragma once

// The steps that change and read named tensors.

#include <memory>
#include <vector>

#include "engine/runtime/step.h"
#include "engine/store/visible_names.h"

namespace tensoryard {

using NameInfos = std::vector<NameInfo>;

// Returns a step that applies the changes. `operands` has each change's operands, in order.
std::unique_ptr<Step> UpdateStep(NameStore& names, std::vector<Change> changes, Values operands,
                                 Callback<absl::StatusOr<NameInfos>> done);

// Sets `values`, a fresh one for each name. `done` may be null.
std::unique_ptr<Step> LoadStep(const VisibleNames& names, std::vector<Wanted> wanted, Values values,
                               Callback<absl::StatusOr<NameInfos>> done);

// The same for all the names with a prefix, in order, which `done` is given without the prefix.
// The values that are left over get an error. OUT_OF_RANGE if there are too few.
std::unique_ptr<Step> LoadAllStep(const VisibleNames& names, std::string prefix, Values values,
                                  Callback<absl::StatusOr<NameInfos>> done);

}  // namespace tensoryard
