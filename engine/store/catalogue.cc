#include "engine/store/catalogue.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_join.h"
#include "engine/core/status.h"
#include "engine/store/catalogue_schema.h"

namespace tensoryard {
namespace {

using Row = Database::Row;

WallClock::time_point FromUnixMs(std::int64_t ms) {
  return WallClock::time_point(std::chrono::milliseconds(ms));
}

std::int64_t ToUnixMs(WallClock::time_point time) {
  return time.time_since_epoch() / std::chrono::milliseconds(1);
}

absl::StatusOr<NameInfo> InfoFromRow(const Row& row) {
  NameInfo info = {.name = std::string(row.Text(1)),
                   .placement = row.Integer(5) == 0 ? Placement::kHost : Placement::kAccelerator,
                   .version = static_cast<std::uint64_t>(row.Integer(2)),
                   .stored_at = FromUnixMs(row.Integer(6))};
  TY_ASSIGN_OR_RETURN(info.type, TypeFromColumns(row.Text(3), row.Text(4)));
  if (!row.IsNull(8)) info.attrs = std::make_shared<const std::string>(row.Text(8));
  if (!row.IsNull(9)) info.expires_at = FromUnixMs(row.Integer(9));
  return info;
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
  if (absl::IsFailedPrecondition(tables.status())) return tables.status();
  if (!tables.ok()) return DamagedCatalogue(tables.status().message());
  if (*tables == 0 && !may_be_new) return DamagedCatalogue("it is empty");
  TY_ASSIGN_OR_RETURN(const std::int64_t application, database.Integer("PRAGMA application_id"));
  TY_ASSIGN_OR_RETURN(const std::int64_t version, database.Integer("PRAGMA user_version"));
  if (*tables > 0 && application != kCatalogueApplicationId)
    return DamagedCatalogue("it is not tensoryard's");
  if (version > kCatalogueFormatVersion) {
    return FailedPrecondition("it has format version %d, and this release reads up to %d", version,
                              kCatalogueFormatVersion);
  }
  for (const char* setting : {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL",
                              "PRAGMA wal_autocheckpoint = 256"}) {
    TY_RETURN_IF_ERROR(database.Run(setting));
  }
  TY_RETURN_IF_ERROR(database.Query("PRAGMA quick_check(1)", {}, [](const Row& row) {
    return row.Text(0) == "ok" ? absl::OkStatus() : DamagedCatalogue(Quoted(row.Text(0)));
  }));
  if (*tables == 0) TY_RETURN_IF_ERROR(CreateCatalogue(database));
  if (version == 1) TY_RETURN_IF_ERROR(UpgradeFromVersion1(database));
  return Catalogue(std::move(database));
}

absl::StatusOr<Catalogue::Saved> Catalogue::Read(const std::filesystem::path& chunk_folder) {
  Saved saved;
  TY_RETURN_IF_ERROR(
      database_.Query("SELECT tenant, retired_version FROM tenants", {}, [&](const Row& row) {
        saved.tenants[std::string(row.Text(0))].retired_version = row.Integer(1);
        return absl::OkStatus();
      }));
  const auto read_name = [&](const Row& row) -> absl::Status {
    TY_ASSIGN_OR_RETURN(NameInfo info, InfoFromRow(row));
    TY_ASSIGN_OR_RETURN(DiskRows rows, row.IsNull(7)
                                           ? DiskRows()
                                           : ReadExtents(row.Integer(7), chunk_folder, saved));
    if (rows.size() != info.type.byte_size())
      return InvalidArgument("its extents do not add up to %d bytes", info.type.byte_size());
    saved.tenants[std::string(row.Text(0))].names.emplace_back(std::move(info), std::move(rows));
    return absl::OkStatus();
  };
  TY_RETURN_IF_ERROR(database_.Query(
      "SELECT tenant, name, version, dtype, shape, on_gpu, stored_at_unix_ms, list, attrs,"
      " expires_at_unix_ms FROM names",
      {}, [&](const Row& row) {
        absl::Status status = read_name(row);
        if (status.ok()) return status;
        return DamagedCatalogue(WithContext(Quoted(row.Text(1)), status).message());
      }));
  std::ranges::sort(saved.sorted_file_ids);
  return saved;
}

absl::StatusOr<ChunkFile::Summary> Catalogue::ReadSummary(std::int64_t id) {
  ChunkFile::Summary summary;
  TY_RETURN_IF_ERROR(database_.Query(
      "SELECT bytes, checksums, whole_checksum FROM files WHERE id = ?", {id}, [&](const Row& row) {
        summary.bytes = row.Integer(0);
        const Database::Bytes blob = row.Blob(1);
        summary.checksums.resize(blob.size() / sizeof(std::uint64_t));
        const std::span checksums = std::as_writable_bytes(std::span(summary.checksums));
        std::ranges::copy(blob.first(checksums.size()), checksums.begin());
        if (!row.IsNull(2)) summary.whole_checksum = std::bit_cast<std::uint64_t>(row.Integer(2));
        return absl::OkStatus();
      }));
  if (summary.bytes <= 0 || summary.bytes > kMaxTensorBytes ||
      (!summary.whole_checksum &&
       std::ssize(summary.checksums) != CeilDiv(summary.bytes, ChunkFile::kBlockBytes))) {
    return InvalidArgument("its file %d lacks a size or checksums", id);
  }
  return summary;
}

absl::StatusOr<DiskRows> Catalogue::ReadExtents(std::int64_t list,
                                                const std::filesystem::path& chunk_folder,
                                                Saved& saved) {
  std::map<std::int64_t, std::shared_ptr<ChunkFile>> files;
  std::vector<Extent> extents;
  TY_RETURN_IF_ERROR(database_.Query(
      "SELECT file, start, bytes, address FROM extents WHERE list = ? ORDER BY address", {list},
      [&](const Row& row) -> absl::Status {
        const std::int64_t id = row.Integer(0);
        std::shared_ptr<ChunkFile>& file = files[id];
        if (file == nullptr) {
          TY_ASSIGN_OR_RETURN(ChunkFile::Summary summary, ReadSummary(id));
          const bool is_unchecked = summary.whole_checksum.has_value();
          file = std::make_shared<ChunkFile>(chunk_folder, id, list, std::move(summary));
          file->set_kept(true);
          saved.sorted_file_ids.push_back(id);
          if (is_unchecked) saved.unchecked_files.push_back(file);
        }
        const Extent extent = {file, row.Integer(1), row.Integer(2), row.Integer(3)};
        if (extent.offset < 0 || extent.bytes <= 0 || extent.bytes > file->bytes() - extent.offset)
          return InvalidArgument("an extent lies outside its file %d", id);
        file->live_bytes += extent.bytes;
        extents.push_back(extent);
        return absl::OkStatus();
      }));
  return DiskRows(extents);
}

absl::Status Catalogue::Commit(const Transaction& transaction) {
  return database_.Transact([&] { return Record(transaction); });
}

absl::Status Catalogue::RecordChecksums(std::span<const std::shared_ptr<ChunkFile>> files) {
  return database_.Transact([&] {
    for (const auto& file : files) {
      TY_RETURN_IF_ERROR(
          database_.Run("UPDATE files SET checksums = ?, whole_checksum = NULL WHERE id = ?",
                        {std::as_bytes(file->checksums()), file->id()}));
    }
    return absl::OkStatus();
  });
}

absl::Status Catalogue::Record(const Transaction& transaction) {
  const std::string_view tenant = transaction.tenant;
  for (const Extent& extent : transaction.extents.removed) {
    TY_RETURN_IF_ERROR(database_.Run("DELETE FROM extents WHERE list = ? AND address = ?",
                                     {extent.file->list(), extent.address}));
  }
  for (const ChunkFile* file : transaction.dead_files)
    TY_RETURN_IF_ERROR(database_.Run("DELETE FROM files WHERE id = ?", {file->id()}));
  for (const NameInfo* info : transaction.deleted_names) {
    TY_RETURN_IF_ERROR(
        database_.Run("INSERT INTO tenants VALUES (?1, ?2) ON CONFLICT DO UPDATE"
                      " SET retired_version = max(retired_version, ?2)",
                      {tenant, static_cast<std::int64_t>(info->version)}));
    TY_RETURN_IF_ERROR(
        database_.Run("DELETE FROM names WHERE tenant = ? AND name = ?", {tenant, info->name}));
  }
  for (const ChunkFile* file : transaction.new_files) {
    TY_RETURN_IF_ERROR(
        database_.Run("INSERT INTO files VALUES (?, ?, ?, NULL)",
                      {file->id(), file->bytes(), std::as_bytes(file->checksums())}));
  }
  for (const Extent& extent : transaction.extents.added) {
    TY_RETURN_IF_ERROR(database_.Run(
        "INSERT INTO extents VALUES (?, ?, ?, ?, ?)",
        {extent.file->list(), extent.address, extent.file->id(), extent.offset, extent.bytes}));
  }
  for (const auto& [info, rows] : transaction.written_names)
    TY_RETURN_IF_ERROR(RecordName(tenant, *info, *rows));
  return absl::OkStatus();
}

absl::Status Catalogue::RecordName(std::string_view tenant, const NameInfo& info,
                                   const DiskRows& rows) {
  using Parameter = Database::Parameter;
  return database_.Run(
      "INSERT OR REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {tenant, info.name, static_cast<std::int64_t>(info.version), Name(info.type.dtype),
       absl::StrJoin(info.type.shape, ","),
       std::int64_t{info.placement == Placement::kHost ? 0 : 1}, ToUnixMs(info.stored_at),
       rows.size() > 0 ? Parameter(rows.From(0).file->list()) : nullptr,
       info.attrs != nullptr ? Parameter(*info.attrs) : nullptr,
       info.expires_at ? Parameter(ToUnixMs(*info.expires_at)) : nullptr});
}

}  // namespace tensoryard
