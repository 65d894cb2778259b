#include "engine/store/database.h"

#include <sqlite3.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

struct Binder {
  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, index); }
  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  int operator()(Database::Bytes bytes) const {
    return sqlite3_bind_blob64(statement, index, bytes.data(), bytes.size(), SQLITE_STATIC);
  }

  sqlite3_stmt* statement;
  int index;
};

}  // namespace

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close(connection); }
void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

std::int64_t Database::Row::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Database::Row::Text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return {text, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Bytes Database::Row::Blob(int column) const {
  const auto* bytes = static_cast<const std::byte*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

bool Database::Row::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

absl::StatusOr<Database> Database::Open(const std::string& path) {
  Database database;
  sqlite3* connection = nullptr;
  const int result = sqlite3_open(path.c_str(), &connection);
  database.connection_.reset(connection);
  if (result != SQLITE_OK) return database.LastError();
  return database;
}

absl::Status Database::LastError() const {
  if (sqlite3_errcode(connection_.get()) == SQLITE_BUSY)
    return FailedPrecondition("its catalogue is locked by another program, such as sqlite3");
  const bool full = sqlite3_errcode(connection_.get()) == SQLITE_FULL;
  return WithKind({full ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
                   absl::StrCat("the catalogue failed: ", sqlite3_errmsg(connection_.get()))},
                  ErrorKind::kStorage);
}

absl::Status Database::Query(const char* sql, Parameters parameters,
                             absl::FunctionRef<absl::Status(const Row&)> each_row) {
  auto& prepared = statements_[sql];
  sqlite3_stmt* statement = prepared.get();
  if (statement == nullptr) {
    if (sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr) != SQLITE_OK)
      return LastError();
    prepared.reset(statement);
  }
  const absl::Cleanup reset = [&] { sqlite3_reset(statement); };
  int index = 0;
  for (const auto& parameter : parameters) {
    if (std::visit(Binder{statement, ++index}, parameter) != SQLITE_OK) return LastError();
  }
  int result = 0;
  while ((result = sqlite3_step(statement)) == SQLITE_ROW)
    TY_RETURN_IF_ERROR(each_row(Row(statement)));
  return result == SQLITE_DONE ? absl::OkStatus() : LastError();
}

absl::StatusOr<std::int64_t> Database::Integer(const char* sql) {
  std::int64_t value = 0;
  TY_RETURN_IF_ERROR(Query(sql, {}, [&](const Row& row) {
    value = row.Integer(0);
    return absl::OkStatus();
  }));
  return value;
}

absl::Status Database::Transact(absl::FunctionRef<absl::Status()> work) {
  TY_RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  absl::Status status = work();
  if (status.ok()) status = Run("COMMIT");
  // This fails where SQLite has rolled back by itself.
  if (!status.ok()) Run("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace tensoryard
