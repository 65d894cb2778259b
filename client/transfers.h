#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "client/link.h"

namespace tensoryard::client {

// Moves large tensors: through shared memory where that works, and otherwise through a streaming
// call. Thread-safe.
class Transfers {
 public:
  using Sink = absl::FunctionRef<absl::Status(std::span<const std::byte>)>;

  struct Source {
    std::int64_t bytes;
    Fill fill;
    // The address of all the bytes, if they are contiguous. A streaming call then sends them with
    // no copy.
    const std::byte* data = nullptr;
  };

  Transfers(Link& link, bool try_window) : link_(link), try_window_(try_window) {}

  absl::Status Upload(const v1::UploadTarget& target, const Source& source) const;
  absl::Status Download(const v1::DownloadRequest& source, std::int64_t bytes, Sink sink) const;

 private:
  absl::Status UploadStreamed(const v1::UploadTarget& target, const Source& source) const;
  absl::Status DownloadStreamed(const v1::DownloadRequest& source, std::int64_t bytes,
                                Sink sink) const;

  Link& link_;
  const bool try_window_;
};

}  // namespace tensoryard::client
