#pragma once

#include "engine/backend/stream.h"
#include "engine/backend/thresholds.h"
#include "engine/cpu/team.h"

namespace tensoryard::cpu {

// Runs each kernel on the calling thread, with the team's help when it is large. Each family is
// defined in the file named after it.
class CpuStream final : public Stream {
 public:
  CpuStream(Device& device, Team& team) : Stream(device), team_(team) {}

  absl::Status ForEach(std::int64_t count, absl::FunctionRef<void(std::int64_t)> task) override;
  void WithAllCores(absl::FunctionRef<void()> work) override;

  absl::Status WaitFor(Stream& /*other*/) override { return absl::OkStatus(); }
  void WhenIdle(absl::AnyInvocable<void(absl::Status)> done) override { done(absl::OkStatus()); }
  absl::Status CopyFromHost(void* to, const void* from, std::int64_t bytes) override;
  absl::Status CopyToHost(void* to, const void* from, std::int64_t bytes) override {
    return CopyFromHost(to, from, bytes);
  }

  absl::Status Zero(void* to, std::int64_t bytes) override;
  absl::Status Copy(const CopyArgs& args) override;
  absl::Status Convert(const ConvertArgs& args) override;
  absl::Status Elementwise(const ElementwiseArgs& args) override;
  absl::Status Reduce(const ReduceArgs& args) override;
  absl::Status Scan(const ReduceArgs& args) override;
  absl::Status Dot(const DotArgs& args) override;
  absl::Status Gemv(const GemvArgs& args) override;
  absl::Status Gemm(const GemmArgs& args) override;
  absl::StatusOr<bool> Cholesky(const CholeskyArgs& args) override;
  absl::Status SolveLower(const SolveLowerArgs& args) override;
  absl::Status Qr(const QrArgs& args) override;
  absl::Status CheckSvdSize(const SvdArgs& args) override;
  absl::StatusOr<bool> Svd(const SvdArgs& args) override;
  absl::StatusOr<double> MaxMagnitude(const Reals& values) override;
  absl::Status CountMagnitudes(const HistogramArgs& args, Histogram& counts) override;
  absl::Status Quantize(const QuantizeArgs& args) override;
  absl::Status Dequantize(const QuantizeArgs& args) override;
  absl::Status MarkThreshold(const ThresholdArgs& args) override;
  absl::Status ExpandThreshold(const ThresholdArgs& args) override;

  // Calls `task(first, length)` on consecutive ranges of [0, count). Ranges start at multiples of
  // BlockLength and are as long as suits items of `item_bytes`.
  absl::Status ForEachRange(std::int64_t count, std::int64_t item_bytes,
                            absl::FunctionRef<void(std::int64_t, std::int64_t)> task);

  // As ForEach, and lends each task `bytes` of memory that no other is using.
  absl::Status ForEachWithScratch(std::int64_t count, std::int64_t bytes,
                                  absl::FunctionRef<void(std::int64_t, std::byte*)> task);

  // Writes `count` elements of `width` bytes at `out` by calling `fill(first, length, to)` for at
  // most kBlock at a time. A large output is built in L1 and written around the cache.
  absl::Status Produce(void* out, std::int64_t count, std::int64_t width,
                       absl::FunctionRef<void(std::int64_t, std::int64_t, void*)> fill);

  static constexpr std::int64_t kBlock = 512;
  // kBlock, or less in tests.
  static std::int64_t BlockLength() { return Threshold(kBlock, 32); }
  // Holds a block of any dtype.
  struct alignas(64) Scratch {
    std::byte bytes[kBlock * 16];
  };

 private:
  Team& team_;
};

}  // namespace tensoryard::cpu
