#include "engine/codec/blob.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "engine/core/blob_magic.h"
#include "engine/core/status.h"

namespace tensoryard::codec {
namespace {

constexpr std::uint8_t kFormatVersion = 2;

// Followed by `rank` extents of 8 bytes, then the payload.
struct Preamble {
  std::array<char, kBlobMagic.size()> magic;
  std::uint64_t checksum;  // Of all that follows it.
  std::uint8_t version;
  std::uint8_t codec_id;
  std::uint8_t dtype;
  std::uint8_t rank;
  std::uint32_t reserved;
  double parameter;
  std::int64_t payload_bytes;

  std::int64_t header_bytes() const { return std::int64_t{sizeof(Preamble)} + (8L * rank); }
};
static_assert(sizeof(Preamble) == 40);

// From version 2, a hash of the hashes of its chunks, so that every core can take part.
absl::StatusOr<std::uint64_t> Checksum(Stream& host, const Tensor& blob, std::uint8_t version) {
  constexpr std::int64_t kSkipped = offsetof(Preamble, version);
  constexpr std::int64_t kChunkBytes = kMiB;
  const std::byte* data = blob.host_data() + kSkipped;
  const std::int64_t bytes = blob.byte_size() - kSkipped;
  if (version < 2) return XXH3_64bits(data, bytes);
  std::vector<std::uint64_t> hashes(CeilDiv(bytes, kChunkBytes));
  TY_RETURN_IF_ERROR(host.ForEach(std::ssize(hashes), [&](std::int64_t i) {
    hashes[i] =
        XXH3_64bits(data + (i * kChunkBytes), std::min(kChunkBytes, bytes - (i * kChunkBytes)));
  }));
  return XXH3_64bits(hashes.data(), hashes.size() * sizeof(hashes[0]));
}

absl::StatusOr<Tensor> AlignedOnHost(const Executor& host, const Tensor& given) {
  TY_ASSIGN_OR_RETURN(Tensor bytes, host.ToHost(given));
  if (bytes.is_dense() && reinterpret_cast<std::uintptr_t>(bytes.host_data()) % 8 == 0)
    return bytes;
  return host.Copy(bytes, DType::kUint8);
}

}  // namespace

absl::Status Damaged(std::string_view how) {
  return InvalidArgument("the blob is damaged: %s", how);
}

absl::StatusOr<BlobWriter> BlobWriter::Create(const Executor& executor, const BlobHeader& header,
                                              std::int64_t payload_bytes) {
  Preamble preamble = {.magic = {},
                       .checksum = 0,
                       .version = kFormatVersion,
                       .codec_id = header.codec_id,
                       .dtype = static_cast<std::uint8_t>(header.type.dtype),
                       .rank = static_cast<std::uint8_t>(header.type.rank()),
                       .reserved = 0,
                       .parameter = header.parameter,
                       .payload_bytes = payload_bytes};
  std::ranges::copy(kBlobMagic, preamble.magic.begin());
  TY_ASSIGN_OR_RETURN(const Tensor blob,
                      executor.OnHost().AllocateBytes(preamble.header_bytes() + payload_bytes));
  std::byte* data = blob.host_data();
  std::memcpy(data, &preamble, sizeof(preamble));
  std::ranges::copy(header.type.shape, reinterpret_cast<std::int64_t*>(data + sizeof(preamble)));
  return BlobWriter(executor.OnHost().stream(), blob.PlacedOn(executor.placement()),
                    data + preamble.header_bytes());
}

absl::StatusOr<Tensor> BlobWriter::Finish() && {
  TY_ASSIGN_OR_RETURN(const std::uint64_t checksum, Checksum(*host_, blob_, kFormatVersion));
  std::memcpy(blob_.host_data() + offsetof(Preamble, checksum), &checksum, sizeof(checksum));
  return std::move(blob_);
}

absl::Status Blob::ExpectPayloadBytes(std::int64_t expected) const {
  if (payload.byte_size() == expected) return absl::OkStatus();
  return Damaged(absl::StrFormat("it claims %v, which takes %d bytes, but holds %d", header.type,
                                 expected, payload.byte_size()));
}

absl::StatusOr<Blob> OpenBlob(const Executor& executor, const Tensor& bytes) {
  TY_ASSIGN_OR_RETURN(const Tensor blob, AlignedOnHost(executor.OnHost(), bytes));
  const std::int64_t size = blob.byte_size();
  Preamble preamble{};
  std::memcpy(&preamble, blob.host_data(), std::min<std::int64_t>(size, sizeof(preamble)));
  if (!std::ranges::equal(preamble.magic, kBlobMagic)) {
    return InvalidArgument("these %d bytes are not a blob from compress: the magic is missing",
                           size);
  }
  if (preamble.version > kFormatVersion) {
    return InvalidArgument("the blob has format version %d, and this server reads up to %d",
                           preamble.version, kFormatVersion);
  }
  if (size < preamble.header_bytes()) return Damaged("it ends inside its header");
  if (preamble.payload_bytes != size - preamble.header_bytes()) {
    return Damaged(absl::StrFormat("it should have %d bytes after its header, and has %d",
                                   preamble.payload_bytes, size - preamble.header_bytes()));
  }
  TY_ASSIGN_OR_RETURN(const std::uint64_t checksum,
                      Checksum(executor.OnHost().stream(), blob, preamble.version));
  if (preamble.checksum != checksum) return Damaged("its checksum does not match");

  const std::optional<DType> dtype = DTypeFromNumber(preamble.dtype);
  if (!dtype) return Damaged(absl::StrFormat("it names the unknown dtype %d", preamble.dtype));
  const auto* extents = reinterpret_cast<const std::int64_t*>(blob.host_data() + sizeof(preamble));
  TensorType type = {.dtype = *dtype, .shape = Shape(extents, extents + preamble.rank)};
  if (const absl::Status valid = Validate(type); !valid.ok()) return Damaged(valid.message());
  return Blob{.header = {.codec_id = preamble.codec_id,
                         .type = std::move(type),
                         .parameter = preamble.parameter},
              .payload = blob.View({preamble.payload_bytes}, {1}, preamble.header_bytes())};
}

}  // namespace tensoryard::codec
