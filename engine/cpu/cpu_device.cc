#include "engine/cpu/cpu_device.h"

#include "engine/core/status.h"
#include "engine/cpu/bfloat16_gemm.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/row_copy.h"
#include "engine/memory/host_pool.h"

namespace tensoryard::cpu {
namespace {

class CpuDevice final : public Device {
 public:
  CpuDevice(int cores, std::int64_t memory_limit)
      : Device("cpu", Placement::kHost, memory_limit), shared_(cores) {}

  std::string Description() const override {
    return absl::StrFormat("%d cores, %s, %s", shared_.team.size(), SimdTargetName(),
                           BlasDescription());
  }
  bool MultipliesNatively(DType dtype, std::int64_t m, std::int64_t n,
                          std::int64_t k) const override {
    return dtype == DType::kBFloat16 && IsBFloat16GemmQuick(m, n, k);
  }
  std::int64_t CachedBytes() const override { return pool_.cached_bytes(); }
  std::int64_t HeapBytes() const override { return pool_.heap_bytes(); }
  void ReleaseIdleMemory() override {
    pool_.ShrinkTo(budget().room());
    pool_.ReleaseFreedBefore(HostPool::Clock::now() - kIdleMemoryLifetime);
  }

 private:
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<CpuStream>(*this, shared_);
  }
  absl::StatusOr<std::byte*> AllocateBytes(std::int64_t bytes, Stream& /*stream*/) override {
    return pool_.Allocate(bytes, budget().room());
  }
  void FreeBytes(std::byte* data, std::int64_t bytes, Stream& /*stream*/) override {
    pool_.Free(data, bytes);
  }

  SharedByStreams shared_;
  HostPool pool_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCpuDevice(int cores, std::int64_t memory_limit) {
  TY_RETURN_IF_ERROR(SetUpBlas());
  return std::make_unique<CpuDevice>(cores, memory_limit);
}

}  // namespace tensoryard::cpu
