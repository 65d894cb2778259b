#include "engine/store/catalogue_schema.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

absl::Status RunEach(Database& database, std::initializer_list<const char*> statements) {
  for (const char* sql : statements) TY_RETURN_IF_ERROR(database.Run(sql));
  return absl::OkStatus();
}

absl::Status CreateTablesOfVersion2(Database& database) {
  static_assert(kCatalogueFormatVersion == 2);
  return RunEach(
      database,
      {"CREATE TABLE names (tenant TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL,"
       " dtype TEXT NOT NULL, shape TEXT NOT NULL, on_gpu INTEGER NOT NULL,"
       " stored_at_unix_ms INTEGER NOT NULL, list INTEGER, attrs TEXT, expires_at_unix_ms INTEGER,"
       " PRIMARY KEY (tenant, name)) WITHOUT ROWID",
       "CREATE TABLE extents (list INTEGER NOT NULL, address INTEGER NOT NULL,"
       " file INTEGER NOT NULL, start INTEGER NOT NULL, bytes INTEGER NOT NULL,"
       " PRIMARY KEY (list, address)) WITHOUT ROWID",
       "CREATE TABLE files (id INTEGER PRIMARY KEY, bytes INTEGER NOT NULL, checksums BLOB,"
       " whole_checksum INTEGER)",
       "PRAGMA user_version = 2"});
}

// Version 1 lists a name's files in order, and says how many rows of the first it has dropped.
absl::Status UpgradeName(Database& database, const Database::Row& name) {
  TY_ASSIGN_OR_RETURN(const TensorType type, TypeFromColumns(name.Text(3), name.Text(4)));
  const std::int64_t rows = type.rank() == 0 ? 1 : type.shape[0];
  const std::int64_t row_bytes = rows == 0 ? 0 : type.byte_size() / rows;
  Database::Parameter list = nullptr;
  std::int64_t skipped = name.Integer(7);
  std::int64_t found = 0;
  const auto upgrade_chunk = [&](const Database::Row& chunk) {
    const std::int64_t id = chunk.Integer(0);
    const std::int64_t count = chunk.Integer(1);
    if (skipped < 0 || count <= skipped || count - skipped > rows - found ||
        count > kMaxTensorBytes / row_bytes) {
      return InvalidArgument("its chunks do not add up to %d rows", rows);
    }
    if (found == 0) list = id;
    TY_RETURN_IF_ERROR(database.Run("INSERT INTO files VALUES (?, ?, NULL, ?)",
                                    {id, count * row_bytes, chunk.Integer(2)}));
    TY_RETURN_IF_ERROR(database.Run(
        "INSERT INTO extents VALUES (?, ?, ?, ?, ?)",
        {list, found * row_bytes, id, skipped * row_bytes, (count - skipped) * row_bytes}));
    found += count - std::exchange(skipped, 0);
    return absl::OkStatus();
  };
  if (row_bytes > 0) {
    TY_RETURN_IF_ERROR(database.Query(
        "SELECT id, row_count, checksum FROM chunks WHERE tenant = ? AND name = ? ORDER BY id",
        {name.Text(0), name.Text(1)}, upgrade_chunk));
    if (found != rows) return InvalidArgument("its chunks do not add up to %d rows", rows);
  }
  return database.Run("INSERT INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
                      {name.Text(0), name.Text(1), name.Integer(2), name.Text(3), name.Text(4),
                       name.Integer(5), name.Integer(6), list});
}

}  // namespace

absl::Status DamagedCatalogue(std::string_view how) {
  return absl::DataLossError(
      absl::StrFormat("its catalogue is damaged (%s); restore it from a backup", how));
}

absl::StatusOr<TensorType> TypeFromColumns(std::string_view dtype, std::string_view shape) {
  TensorType type;
  TY_ASSIGN_OR_RETURN(type.dtype, ParseDType(dtype));
  for (const std::string_view extent : absl::StrSplit(shape, ',', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(extent, &type.shape.emplace_back())) return InvalidArgument("bad shape");
  }
  TY_RETURN_IF_ERROR(Validate(type));
  return type;
}

absl::Status CreateCatalogue(Database& database) {
  static_assert(kCatalogueApplicationId == 1415136068);
  return database.Transact([&] {
    TY_RETURN_IF_ERROR(
        RunEach(database,
                {"CREATE TABLE tenants (tenant TEXT PRIMARY KEY, retired_version INTEGER NOT NULL)",
                 "PRAGMA application_id = 1415136068"}));
    return CreateTablesOfVersion2(database);
  });
}

absl::Status UpgradeFromVersion1(Database& database) {
  return database.Transact([&] {
    TY_RETURN_IF_ERROR(database.Run("ALTER TABLE names RENAME TO old_names"));
    TY_RETURN_IF_ERROR(CreateTablesOfVersion2(database));
    TY_RETURN_IF_ERROR(database.Query(
        "SELECT tenant, name, version, dtype, shape, on_gpu, stored_at_unix_ms, skipped_rows"
        " FROM old_names",
        {}, [&](const Database::Row& name) {
          absl::Status status = UpgradeName(database, name);
          if (!absl::IsInvalidArgument(status)) return status;
          return DamagedCatalogue(WithContext(Quoted(name.Text(1)), status).message());
        }));
    return RunEach(database, {"DROP TABLE old_names", "DROP TABLE chunks"});
  });
}

}  // namespace tensoryard
