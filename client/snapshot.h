#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/client.h"

namespace tensoryard::client {

// A tenant's names as of one moment, for a backup. It has a connection of its own, and fails if
// that connection breaks. wire/blocks.h says how names are cut into blocks. It is not thread-safe.
class Snapshot {
 public:
  struct Block {
    std::uint32_t name;  // Its place in the current page.
    std::int64_t number;
  };
  enum class Wanted : std::uint8_t { kBytes, kChecksums };
  // Receives each block's position among those that were asked for, and its bytes or its checksum.
  using Sink = absl::FunctionRef<absl::Status(std::size_t, std::string_view)>;

  // Opens a snapshot of the names that start with `prefix`. The first NextPage fixes its moment.
  static absl::StatusOr<std::unique_ptr<Snapshot>> Open(const std::string& address,
                                                        const ConnectOptions& options,
                                                        std::string_view prefix);
  virtual ~Snapshot() = default;

  // Returns the next names in order, with their attrs, or none when there are no more.
  virtual absl::StatusOr<std::vector<StoredTensor>> NextPage() = 0;
  // Reads at most wire::kMostBlocksAsked blocks. After an error, the snapshot is of no more use.
  virtual absl::Status Read(std::span<const Block> blocks, Wanted wanted, Sink sink) = 0;
};

}  // namespace tensoryard::client
