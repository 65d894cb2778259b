#include "engine/store/catalogue.h"

#include <bit>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

constexpr std::int64_t kApplicationId = 0x54594344;  // "TYCD"

using Row = Database::Row;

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

}  // namespace

absl::StatusOr<Catalogue> Catalogue::Open(const std::filesystem::path& file, bool may_be_new) {
  std::error_code ignored;
  if (!may_be_new && !std::filesystem::exists(file, ignored))
    return DamagedCatalogue("it is missing");
  TY_ASSIGN_OR_RETURN(Database database, Database::Open(file));
  // Without this, the log needs shared memory, and so space, even to be read.
  TY_RETURN_IF_ERROR(database.Run("PRAGMA locking_mode = EXCLUSIVE"));
  const absl::StatusOr<std::int64_t> tables =
      database.Integer("SELECT count(*) FROM sqlite_schema");
  if (!tables.ok()) return DamagedCatalogue(tables.status().message());
  if (*tables == 0 && !may_be_new) return DamagedCatalogue("it is empty");
  TY_ASSIGN_OR_RETURN(const std::int64_t application, database.Integer("PRAGMA application_id"));
  TY_ASSIGN_OR_RETURN(const std::int64_t version, database.Integer("PRAGMA user_version"));
  if (*tables > 0 && application != kApplicationId)
    return DamagedCatalogue("it is not tensoryard's");
  if (version > kFormatVersion) {
    return FailedPrecondition("it has format version %d, and this release reads up to %d", version,
                              kFormatVersion);
  }
  for (const char* setting : {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL",
                              "PRAGMA wal_autocheckpoint = 256"}) {
    TY_RETURN_IF_ERROR(database.Run(setting));
  }
  TY_RETURN_IF_ERROR(database.Query("PRAGMA quick_check(1)", {}, [](const Row& row) {
    return row.Text(0) == "ok" ? absl::OkStatus() : DamagedCatalogue(Quoted(row.Text(0)));
  }));
  Catalogue catalogue(std::move(database));
  if (*tables == 0) TY_RETURN_IF_ERROR(catalogue.Create());
  return catalogue;
}

absl::Status Catalogue::Create() {
  static_assert(kApplicationId == 1415136068 && kFormatVersion == 1);
  return database_.Transact([&] {
    for (const char* sql : {
             "CREATE TABLE tenants (tenant TEXT PRIMARY KEY, retired_version INTEGER NOT NULL)",
             "CREATE TABLE names (tenant TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT "
             "NULL,"
             " dtype TEXT NOT NULL, shape TEXT NOT NULL, on_gpu INTEGER NOT NULL,"
             " stored_at_unix_ms INTEGER NOT NULL, skipped_rows INTEGER NOT NULL,"
             " PRIMARY KEY (tenant, name)) WITHOUT ROWID",
             "CREATE TABLE chunks (tenant TEXT NOT NULL, name TEXT NOT NULL, id INTEGER NOT NULL,"
             " row_count INTEGER NOT NULL, checksum INTEGER NOT NULL,"
             " PRIMARY KEY (tenant, name, id)) WITHOUT ROWID",
             "PRAGMA application_id = 1415136068",
             "PRAGMA user_version = 1",
         }) {
      TY_RETURN_IF_ERROR(database_.Run(sql));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::map<std::string, SavedNames>> Catalogue::Read(
    const std::filesystem::path& chunk_folder) {
  std::map<std::string, SavedNames> saved;
  TY_RETURN_IF_ERROR(
      database_.Query("SELECT tenant, retired_version FROM tenants", {}, [&](const Row& row) {
        saved[std::string(row.Text(0))].retired_version = row.Integer(1);
        return absl::OkStatus();
      }));
  TY_RETURN_IF_ERROR(database_.Query(
      "SELECT tenant, name, version, dtype, shape, on_gpu, stored_at_unix_ms, skipped_rows FROM "
      "names",
      {}, [&](const Row& row) {
        absl::StatusOr<Existing> name = ReadName(row, chunk_folder);
        if (!name.ok())
          return DamagedCatalogue(WithContext(Quoted(row.Text(1)), name.status()).message());
        saved[std::string(row.Text(0))].names.push_back(*std::move(name));
        return absl::OkStatus();
      }));
  return saved;
}

absl::StatusOr<Existing> Catalogue::ReadName(const Row& row,
                                             const std::filesystem::path& chunk_folder) {
  Existing name = {
      .info = {.name = std::string(row.Text(1)),
               .placement = row.Integer(5) == 0 ? Placement::kHost : Placement::kAccelerator,
               .version = static_cast<std::uint64_t>(row.Integer(2)),
               .stored_at = std::chrono::system_clock::time_point(
                   std::chrono::milliseconds(row.Integer(6)))}};
  TY_ASSIGN_OR_RETURN(name.info.type, TypeFromColumns(row.Text(3), row.Text(4)));
  const std::int64_t rows = RowCount(name.info.type);
  absl::Status mismatch = InvalidArgument("its chunks do not add up to %d rows", rows);
  std::int64_t skipped = row.Integer(7);
  TY_RETURN_IF_ERROR(database_.Query(
      "SELECT id, row_count, checksum FROM chunks WHERE tenant = ? AND name = ? ORDER BY id",
      {row.Text(0), row.Text(1)}, [&](const Row& chunk) {
        const std::int64_t count = chunk.Integer(1);
        if (skipped < 0 || count <= skipped || count - skipped > rows - name.rows.rows())
          return mismatch;
        auto file = std::make_shared<ChunkFile>(chunk_folder, chunk.Integer(0), chunk.Integer(2));
        file->set_kept(true);
        name.rows.Add({.rows = count - skipped, .skipped_rows = skipped, .file = std::move(file)},
                      {});
        skipped = 0;
        return absl::OkStatus();
      }));
  if (name.rows.rows() != rows) return mismatch;
  return name;
}

absl::StatusOr<std::vector<std::int64_t>> Catalogue::SortedChunkIds() {
  std::vector<std::int64_t> ids;
  TY_RETURN_IF_ERROR(database_.Query("SELECT id FROM chunks", {}, [&](const Row& row) {
    ids.push_back(row.Integer(0));
    return absl::OkStatus();
  }));
  std::ranges::sort(ids);
  return ids;
}

absl::Status Catalogue::Commit(std::string_view tenant, std::span<const Edit> edits) {
  return database_.Transact([&] {
    for (const Edit& edit : edits) TY_RETURN_IF_ERROR(Record(tenant, edit));
    return absl::OkStatus();
  });
}

absl::Status Catalogue::Record(std::string_view tenant, const Edit& edit) {
  const NameInfo& info = edit.info;
  const auto version = static_cast<std::int64_t>(info.version);
  for (const auto& file : edit.cut.dropped) {
    TY_RETURN_IF_ERROR(database_.Run("DELETE FROM chunks WHERE tenant = ? AND name = ? AND id = ?",
                                     {tenant, info.name, file->id()}));
  }
  if (edit.deletes) {
    TY_RETURN_IF_ERROR(
        database_.Run("INSERT INTO tenants VALUES (?1, ?2) ON CONFLICT DO UPDATE"
                      " SET retired_version = max(retired_version, ?2)",
                      {tenant, version}));
    return database_.Run("DELETE FROM names WHERE tenant = ? AND name = ?", {tenant, info.name});
  }
  if (edit.file != nullptr && edit.added) {
    TY_RETURN_IF_ERROR(
        database_.Run("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)",
                      {tenant, info.name, edit.file->id(), RowCount(edit.added->type()),
                       std::bit_cast<std::int64_t>(edit.file->checksum())}));
  }
  return database_.Run(
      "INSERT OR REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      {tenant, info.name, version, Name(info.type.dtype), absl::StrJoin(info.type.shape, ","),
       std::int64_t{info.placement == Placement::kHost ? 0 : 1},
       info.stored_at.time_since_epoch() / std::chrono::milliseconds(1), edit.cut.skipped_rows});
}

}  // namespace tensoryard
