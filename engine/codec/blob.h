#pragma once

// The container of a compressed tensor. docs/compression.md gives its bytes.

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "engine/memory/executor.h"

namespace tensoryard::codec {

// What a compressed tensor, or blob, says about itself.
struct BlobHeader {
  std::uint8_t codec_id = 0;
  TensorType type;
  double parameter = 0;  // The threshold or tolerance.
};

// A blob on the host whose payload is yet to be written.
class BlobWriter {
 public:
  static absl::StatusOr<BlobWriter> Create(const Executor& executor, const BlobHeader& header,
                                           std::int64_t payload_bytes);

  // The payload is aligned to 8 bytes.
  std::byte* payload() const { return payload_; }
  // Adds the checksum, and returns the blob as a vector of bytes.
  absl::StatusOr<Tensor> Finish() &&;

 private:
  BlobWriter(Stream& host, Tensor blob, std::byte* payload)
      : host_(&host), blob_(std::move(blob)), payload_(payload) {}

  Stream* host_;
  Tensor blob_;
  std::byte* payload_;
};

// A blob whose checksum and header are sound. Anyone can compute a checksum, so decoders still
// trust nothing in the payload.
struct Blob {
  BlobHeader header;
  Tensor payload;  // Dense bytes on the host, aligned to 8.

  std::span<const std::byte> bytes() const {
    return {payload.host_data(), static_cast<std::size_t>(payload.byte_size())};
  }
  absl::Status ExpectPayloadBytes(std::int64_t expected) const;
};

// Checks a blob's header and checksum. `bytes` is a vector of uint8.
absl::StatusOr<Blob> OpenBlob(const Executor& executor, const Tensor& bytes);

absl::Status Damaged(std::string_view how);

}  // namespace tensoryard::codec
