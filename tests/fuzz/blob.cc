// The input makes a true blob, changes it, and seals it again, so that the changes get past the
// checksum and reach the decoders.

#include <fuzzer/FuzzedDataProvider.h>
#include <xxhash.h>

#include <cstring>

#include "engine/codec/codec.h"
#include "engine/cpu/cpu_device.h"
#include "tests/fuzz/require.h"

namespace tensoryard::fuzz {
namespace {

Tensor SomeValues(FuzzedDataProvider& input, const Executor& executor) {
  TensorType type = {.dtype = input.PickValueInArray(kAllDTypes)};
  for (int rank = input.ConsumeIntegralInRange(0, 3); rank > 0; --rank)
    type.shape.push_back(input.ConsumeIntegralInRange(0, type.shape.empty() ? 300 : 6));
  const Tensor values = Require(executor.Allocate(type));
  const std::string pattern = input.ConsumeRandomLengthString(64) + '\x3f';
  for (std::int64_t i = 0; i < values.byte_size(); ++i)
    values.host_data()[i] = static_cast<std::byte>(pattern[i % pattern.size()]);
  return values;
}

void Mutate(FuzzedDataProvider& input, std::string& blob) {
  while (input.remaining_bytes() > 0) {
    const auto at = input.ConsumeIntegralInRange<std::size_t>(0, blob.size());
    const std::string bytes = input.ConsumeRandomLengthString(32);
    blob.replace(at, input.ConsumeBool() ? bytes.size() : input.ConsumeIntegral<std::uint8_t>(),
                 bytes);
  }
}

// The offsets are those of docs/compression.md.
void Seal(std::string& blob) {
  if (blob.size() < 40) return;
  const std::int64_t payload_bytes =
      std::ssize(blob) - 40 - (8L * static_cast<std::uint8_t>(blob[19]));
  std::memcpy(&blob[32], &payload_bytes, sizeof(payload_bytes));
  const std::uint64_t only_chunk = XXH3_64bits(&blob[16], blob.size() - 16);
  const std::uint64_t checksum = blob[16] < 2 ? only_chunk : XXH3_64bits(&only_chunk, 8);
  std::memcpy(&blob[8], &checksum, sizeof(checksum));
}

void DecodeOne(FuzzedDataProvider input) {
  static Account account("fuzz");
  static Device& device = *Require(cpu::OpenCpuDevice(1, 4 * kMiB)).release();
  Streams streams(Require(device.LeaseStream(account)), nullptr);
  const Executor executor = Require(Executor::Create(streams, Placement::kHost));

  const std::span<const codec::Codec> codecs = codec::AllCodecs();
  const codec::Codec& codec =
      codecs[input.ConsumeIntegralInRange<std::size_t>(0, codecs.size() - 1)];
  const double parameter =
      codec.parameter.empty() ? 0 : input.PickValueInArray({1e-30, 1e-3, 0.5, 1.0});
  const Tensor values = SomeValues(input, executor);
  if (!codec::CheckSettings(codec, values.dtype(), parameter).ok()) return;
  const absl::StatusOr<Tensor> made = codec::Compress(executor, codec, values, parameter);
  if (!made.ok()) return RequireClear(made.status());
  Require(codec::Decompress(executor, *made));

  std::string blob(reinterpret_cast<const char*>(made->host_data()), made->byte_size());
  Mutate(input, blob);
  Seal(blob);
  const Tensor forged = Require(executor.AllocateBytes(std::ssize(blob)));
  std::memcpy(forged.host_data(), blob.data(), blob.size());
  RequireClear(codec::Decompress(executor, forged).status());
}

}  // namespace
}  // namespace tensoryard::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tensoryard::fuzz::DecodeOne({data, size});
  return 0;
}
