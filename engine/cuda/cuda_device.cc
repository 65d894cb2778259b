#include <atomic>
#include <chrono>
#include <limits>

#include "absl/strings/str_cat.h"
#include "engine/backend/module.h"
#include "engine/cuda/cuda_stream.h"

namespace tensoryard::cuda {
namespace {

using Clock = std::chrono::steady_clock;
using OwnedPool = Owned<cudaMemPool_t, cudaMemPoolDestroy>;

std::string VersionText(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

bool HasFastDoubles(int ordinal) {
  int ratio = 0;
  return Check(cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal))
             .ok() &&
         ratio <= 4;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, std::int64_t memory_limit, const cudaDeviceProp& properties,
             OwnedPool pool, OwnedStream probe)
      : Device(absl::StrCat("cuda:", ordinal), Placement::kAccelerator, memory_limit),
        ordinal_(ordinal),
        properties_(properties),
        pool_(std::move(pool)),
        probe_(std::move(probe)),
        shared_(ordinal, (properties.major * 10) + properties.minor, HasFastDoubles(ordinal)) {}
  ~CudaDevice() override { DestroyStreams(); }

  std::string Description() const override {
    return absl::StrFormat(
        "%s, compute capability %d.%d, CUDA %s%s", properties_.name, properties_.major,
        properties_.minor, VersionText(CUDART_VERSION),
        shared_.cufft == nullptr ? ", without cuFFT, so Fourier transforms run on the host" : "");
  }

  absl::Status Health() const override {
    // Nothing is ever queued on this stream, so only an error that sticks can show here.
    cudaSetDevice(ordinal_);
    return Check(cudaStreamQuery(probe_.get()));
  }

  bool MultipliesNatively(DType dtype, std::int64_t /*m*/, std::int64_t /*n*/,
                          std::int64_t /*k*/) const override {
    return dtype == DType::kFloat16 || (dtype == DType::kBFloat16 && properties_.major >= 8);
  }

  std::int64_t SvdFallbacks() const override { return shared_.svd_fallbacks; }

  absl::StatusOr<std::int64_t> FinishCompiling() override {
    cudaSetDevice(ordinal_);
    return shared_.kernels.AwaitAll();
  }

  std::int64_t CachedBytes() const override {
    std::uint64_t reserved = 0;
    cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &reserved);
    return std::max<std::int64_t>(static_cast<std::int64_t>(reserved) - budget().used(), 0);
  }

  void ReleaseIdleMemory() override {
    if (Clock::now() - last_allocation_.load() < kIdleMemoryLifetime || CachedBytes() == 0) return;
    cudaSetDevice(ordinal_);
    cudaMemPoolTrimTo(pool_.get(), 0);
  }

 private:
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    OwnedStream stream;
    TY_RETURN_IF_ERROR(Check(cudaSetDevice(ordinal_)));
    TY_RETURN_IF_ERROR(Ensure(stream, cudaStreamCreateWithFlags, cudaStreamNonBlocking));
    return std::make_unique<CudaStream>(*this, std::move(stream), shared_);
  }

  absl::StatusOr<std::byte*> AllocateBytes(std::int64_t bytes, Stream& stream) override {
    last_allocation_ = Clock::now();
    void* data = nullptr;
    const absl::Status status = Check(cudaMallocFromPoolAsync(
        &data, bytes, pool_.get(), static_cast<CudaStream&>(stream).Activate()));
    if (absl::IsResourceExhausted(status)) return nullptr;
    TY_RETURN_IF_ERROR(status);
    return static_cast<std::byte*>(data);
  }

  void FreeBytes(std::byte* data, std::int64_t /*bytes*/, Stream& stream) override {
    // It fails only on a broken device, which every other call reports.
    Check(cudaFreeAsync(data, static_cast<CudaStream&>(stream).Activate())).IgnoreError();
  }

  const int ordinal_;
  const cudaDeviceProp properties_;
  const OwnedPool pool_;
  const OwnedStream probe_;
  std::atomic<Clock::time_point> last_allocation_;
  SharedByStreams shared_;
};

absl::Status CheckPresent(int ordinal) {
  int driver = 0;
  TY_RETURN_IF_ERROR(Check(cudaDriverGetVersion(&driver)));
  if (driver == 0) return FailedPrecondition("the NVIDIA driver is installed, and is not running");
  if (driver / 1000 < CUDART_VERSION / 1000) {
    return FailedPrecondition(
        "the NVIDIA driver is too old: it supports CUDA %s, and this build needs %d.0",
        VersionText(driver), CUDART_VERSION / 1000);
  }
  int count = 0;
  const cudaError_t counted = cudaGetDeviceCount(&count);
  if (counted == cudaErrorNoDevice) {
    return FailedPrecondition("the NVIDIA driver sees no GPU, or CUDA_VISIBLE_DEVICES hides them");
  }
  TY_RETURN_IF_ERROR(Check(counted));
  if (ordinal >= count)
    return FailedPrecondition("CUDA sees %d GPUs, so there is no number %d", count, ordinal);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Device>> Open(int ordinal, std::int64_t memory_limit) {
  TY_RETURN_IF_ERROR(CheckPresent(ordinal));
  TY_RETURN_IF_ERROR(Check(cudaSetDevice(ordinal)));
  cudaDeviceProp properties{};
  TY_RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&properties, ordinal)));
  if ((properties.major * 10) + properties.minor < 75) {
    return FailedPrecondition("the %s has compute capability %d.%d, and 7.5 is the least",
                              properties.name, properties.major, properties.minor);
  }
  std::size_t free = 0;
  std::size_t total = 0;
  TY_RETURN_IF_ERROR(Check(cudaMemGetInfo(&free, &total)));

  cudaMemPoolProps pool_properties{};
  pool_properties.allocType = cudaMemAllocationTypePinned;
  pool_properties.location.type = cudaMemLocationTypeDevice;
  pool_properties.location.id = ordinal;
  OwnedPool pool;
  TY_RETURN_IF_ERROR(Ensure(pool, cudaMemPoolCreate, &pool_properties));
  // By default the pool gives its memory back at every synchronization.
  std::uint64_t keep_all = std::numeric_limits<std::uint64_t>::max();
  TY_RETURN_IF_ERROR(
      Check(cudaMemPoolSetAttribute(pool.get(), cudaMemPoolAttrReleaseThreshold, &keep_all)));

  OwnedStream probe;
  TY_RETURN_IF_ERROR(Ensure(probe, cudaStreamCreateWithFlags, cudaStreamNonBlocking));

  if (memory_limit == 0) memory_limit = static_cast<std::int64_t>(free / 10 * 9);
  return std::make_unique<CudaDevice>(ordinal, memory_limit, properties, std::move(pool),
                                      std::move(probe));
}

}  // namespace
}  // namespace tensoryard::cuda

extern "C"
    [[gnu::visibility("default")]] const tensoryard::DeviceModule tensoryard_device_module = {
        .version = tensoryard::kModuleVersion, .open = tensoryard::cuda::Open};
