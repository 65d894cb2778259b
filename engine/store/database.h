#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tensoryard {

// A wrapper for the parts of SQLite that the catalogue needs. For one thread at a time.
class Database {
 public:
  using Bytes = std::span<const std::byte>;
  using Parameter = std::variant<std::nullptr_t, std::int64_t, std::string_view, Bytes>;
  using Parameters = std::initializer_list<Parameter>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    std::int64_t Integer(int column) const;
    std::string_view Text(int column) const;
    Bytes Blob(int column) const;
    bool IsNull(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  static absl::StatusOr<Database> Open(const std::string& path);

  // `sql` is one statement. It must be a string literal, since statements are cached by address.
  absl::Status Query(const char* sql, Parameters parameters,
                     absl::FunctionRef<absl::Status(const Row&)> each_row);
  absl::Status Run(const char* sql, Parameters parameters = {}) {
    return Query(sql, parameters, [](const Row&) { return absl::OkStatus(); });
  }
  absl::StatusOr<std::int64_t> Integer(const char* sql);
  absl::Status Transact(absl::FunctionRef<absl::Status()> work);

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  absl::Status LastError() const;

  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace tensoryard
