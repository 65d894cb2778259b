#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/client.h"

namespace tensoryard::client {

// A tenant's names as of one moment, for a backup. It has a connection of its own, and does not
// outlive a break in that. wire/blocks.h says how names are cut into blocks. For one thread.
class Snapshot {
 public:
  struct Block {
    std::uint32_t name;  // Its place in the current page.
    std::int64_t number;
  };
  enum class Wanted : std::uint8_t { kBytes, kChecksums };
  // Is given each block's place among those that were asked for, and its bytes or checksum.
  using Sink = absl::FunctionRef<absl::Status(std::size_t, std::string_view)>;

  // Of the names that start with `prefix`. The moment is that of the first NextPage.
  static absl::StatusOr<std::unique_ptr<Snapshot>> Open(const std::string& address,
                                                        const ConnectOptions& options,
                                                        std::string_view prefix);
  virtual ~Snapshot() = default;

  // The next names in order, with their attrs. None means that there are no more.
  virtual absl::StatusOr<std::vector<StoredTensor>> NextPage() = 0;
  // For at most wire::kMostBlocksAsked blocks. After an error, the snapshot is of no more use.
  virtual absl::Status Read(std::span<const Block> blocks, Wanted wanted, Sink sink) = 0;
};

}  // namespace tensoryard::client
