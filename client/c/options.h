#pragma once

#include <complex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/c/tensoryard.h"
#include "client/client.h"

namespace tensoryard::c_client {

// Converts a list of C options to an op's attributes.
absl::StatusOr<Attributes> AttributesFrom(const ty_option* options);

// Reads the options that the client itself knows. Each method returns nullopt if its option is
// absent or wrong, and Finish then returns the first error.
class OptionReader {
 public:
  explicit OptionReader(const ty_option* options);

  std::optional<std::string> Text(std::string_view name);
  std::optional<bool> Flag(std::string_view name);
  // Reads an integer from zero to `most`.
  std::optional<std::int64_t> Count(std::string_view name, std::int64_t most = INT64_MAX);
  std::optional<std::chrono::duration<double>> Seconds(std::string_view name);
  std::optional<std::complex<double>> Number(std::string_view name);

  // Returns the first error. An option that no method has asked for is an error too.
  absl::Status Finish() const;

 private:
  const AttributeValue* Find(std::string_view name);
  std::nullopt_t Refuse(std::string_view name, std::string_view wanted, const AttributeValue& got);

  Attributes given_;
  std::vector<std::string> known_;
  absl::Status status_;
};

}  // namespace tensoryard::c_client
