#pragma once

// The catalogue's tables. docs/operating.md gives the format.

#include "engine/core/shape.h"
#include "engine/store/database.h"

namespace tensoryard {

inline constexpr std::int64_t kCatalogueApplicationId = 0x54594344;  // "TYCD"
inline constexpr std::int64_t kCatalogueFormatVersion = 2;

// Each of these two is one transaction, so a crash leaves it either done or not begun. The upgrade
// touches none of the files that hold rows.
absl::Status CreateCatalogue(Database& database);
absl::Status UpgradeFromVersion1(Database& database);

absl::StatusOr<TensorType> TypeFromColumns(std::string_view dtype, std::string_view shape);
absl::Status DamagedCatalogue(std::string_view how);

}  // namespace tensoryard
