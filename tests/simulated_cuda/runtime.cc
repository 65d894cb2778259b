#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <utility>

#include "engine/core/mutex.h"
#include "engine/cuda/launch.h"
#include "tests/simulated_cuda/internals.h"

// NOLINTBEGIN(readability-identifier-naming): CUDA's headers fix these names.

struct CUstream_st {
  std::deque<std::function<void()>> waiting;
  std::uint64_t queued = 0;
  std::uint64_t started = 0;
  std::uint64_t last_upload = 0;
  std::uint64_t last_kernel = 0;
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  std::uint64_t position = 0;
  std::uint64_t last_kernel = 0;
  bool was_queried = false;
  bool is_timed = false;
  bool follows_upload = false;
};

struct CUmemPoolHandle_st {};

namespace tensoryard::simulated_cuda {
namespace {

// Reads as NaN in every float dtype.
constexpr int kPoison = 0xff;

thread_local bool is_waiting_for_upload = false;
std::atomic<bool> kernels_are_held = false;

class Gpu {
 public:
  static Gpu& Get() {
    static auto* gpu = new Gpu;
    return *gpu;
  }

  cudaStream_t NewStream() {
    const RecursiveLock lock(mutex_);
    return &streams_.emplace_back();
  }

  void Enqueue(cudaStream_t stream, std::function<void()> work) {
    const RecursiveLock lock(mutex_);
    stream->waiting.push_back(std::move(work));
    ++stream->queued;
  }

  CUevent_st Mark(cudaStream_t stream) {
    const RecursiveLock lock(mutex_);
    return {.stream = stream,
            .position = stream->queued,
            .last_kernel = stream->last_kernel,
            .follows_upload = stream->last_upload == stream->queued};
  }

  void NoteUpload(cudaStream_t stream) {
    const RecursiveLock lock(mutex_);
    stream->last_upload = stream->queued;
  }

  void NoteKernel(cudaStream_t stream) {
    const RecursiveLock lock(mutex_);
    stream->last_kernel = stream->queued;
  }

  bool FollowsWaitingKernel(const CUevent_st& event) {
    const RecursiveLock lock(mutex_);
    return event.stream != nullptr && event.stream->started < event.last_kernel;
  }

  bool HasRun(const CUevent_st& event) {
    const RecursiveLock lock(mutex_);
    return event.stream == nullptr || event.stream->started >= event.position;
  }

  void RunUpTo(const CUevent_st& event) {
    const RecursiveLock lock(mutex_);
    if (event.stream == nullptr || event.stream->started >= event.position) return;
    if (depth_++ == 0) mprotect(memory_, high_water_, PROT_READ | PROT_WRITE);
    while (event.stream->started < event.position) {
      const std::function<void()> work = std::move(event.stream->waiting.front());
      event.stream->waiting.pop_front();
      ++event.stream->started;
      work();
    }
    if (--depth_ == 0) mprotect(memory_, high_water_, PROT_NONE);
  }

  void RunAll() {
    const RecursiveLock lock(mutex_);
    for (CUstream_st& stream : streams_) RunUpTo(Mark(&stream));
  }

  void* Allocate(std::int64_t bytes, cudaStream_t stream) {
    const RecursiveLock lock(mutex_);
    bytes = RoundUp(bytes, 256);
    std::int64_t start = 0;
    for (const auto& [offset, size] : blocks_) {
      if (offset - start >= bytes) break;
      start = offset + size;
    }
    if (start + bytes > kMemoryBytes) return nullptr;
    blocks_[start] = bytes;
    high_water_ = std::max(high_water_, start + bytes);
    Enqueue(stream, [this, start, bytes] { std::memset(memory_ + start, kPoison, bytes); });
    return memory_ + start;
  }

  void Free(void* block, cudaStream_t stream) {
    const RecursiveLock lock(mutex_);
    const std::int64_t start = static_cast<std::byte*>(block) - memory_;
    if (Strikes(Fault::kFreeComesEarly)) stream = NewStream();
    Enqueue(stream, [this, start] {
      const RecursiveLock relock(mutex_);
      std::memset(memory_ + start, kPoison, blocks_.at(start));
      blocks_.erase(start);
    });
    // As early as it may come, to catch any other stream that still needs the block.
    if (!kernels_are_held) RunUpTo(Mark(stream));
  }

  bool Holds(const void* pointer) const {
    return pointer >= memory_ && pointer < memory_ + kMemoryBytes;
  }

 private:
  Gpu() { madvise(memory_, kMemoryBytes, MADV_HUGEPAGE); }

  RecursiveMutex mutex_;
  std::byte* const memory_ = static_cast<std::byte*>(
      mmap(nullptr, kMemoryBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::int64_t high_water_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::int64_t, std::int64_t> blocks_ ABSL_GUARDED_BY(mutex_);
  std::list<CUstream_st> streams_ ABSL_GUARDED_BY(mutex_);
  int depth_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

cudaError_t Enqueue(cudaStream_t stream, std::function<void()> work) {
  Gpu::Get().Enqueue(stream, [work = std::move(work)] {
    if (StickyError() == cudaSuccess) work();
  });
  return StickyError();
}

void RequireOnDevice(const void* pointer) {
  if (Gpu::Get().Holds(pointer)) return;
  std::fputs("simulated CUDA: a host pointer was given where a device pointer is needed\n", stderr);
  std::abort();
}

}  // namespace tensoryard::simulated_cuda

cudaError_t tensoryard::cuda::LaunchOnHost(cudaStream_t stream, std::int64_t count,
                                           std::function<void(std::int64_t)> work) {
  if (count <= 0) return cudaErrorInvalidConfiguration;
  const cudaError_t error = simulated_cuda::Enqueue(stream, [count, work = std::move(work)] {
    simulated_cuda::CountCall("kernel");
    if (simulated_cuda::is_waiting_for_upload) simulated_cuda::CountCall("upload behind a kernel");
    if (simulated_cuda::Strikes(simulated_cuda::Fault::kIllegalAddress)) return;
    // Backwards, so that nothing can lean on the order.
    for (std::int64_t i = count; i-- > 0;) work(i);
  });
  simulated_cuda::Gpu::Get().NoteKernel(stream);
  return error;
}

namespace sim = tensoryard::simulated_cuda;

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  return error == cudaErrorIllegalAddress ? "an illegal memory access" : "simulated error";
}
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  *driverVersion = sim::Strikes(sim::Fault::kOldDriver) ? 12040 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (sim::Strikes(sim::Fault::kNoGpu)) return cudaErrorNoDevice;
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int /*device*/) {
  std::snprintf(prop->name, sizeof(prop->name), "Simulated GPU");
  prop->major = 9;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int /*device*/) {
  *value = sim::Strikes(sim::Fault::kDoublesAreSlow) ? 64 : 2;
  return attr == cudaDevAttrSingleToDoublePrecisionPerfRatio ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = sim::kMemoryBytes;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned /*flags*/) {
  *pStream = sim::Gpu::Get().NewStream();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return cudaSuccess; }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  sim::CountCall("synchronize");
  return cudaStreamQuery(stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  sim::Gpu::Get().RunUpTo(sim::Gpu::Get().Mark(stream));
  return sim::StickyError();
}

cudaError_t cudaDeviceSynchronize() {
  sim::Gpu::Get().RunAll();
  return sim::StickyError();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (sim::Strikes(sim::Fault::kWaitIsSkipped)) return cudaSuccess;
  return sim::Enqueue(stream, [recorded = *event] { sim::Gpu::Get().RunUpTo(recorded); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{.is_timed = (flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const bool is_timed = event->is_timed;
  *event = sim::Gpu::Get().Mark(stream);
  event->is_timed = is_timed;
  return sim::StickyError();
}

// Each piece of work takes a microsecond.
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (!start->is_timed || !end->is_timed) return cudaErrorInvalidResourceHandle;
  *ms = 1e-3F * static_cast<float>(end->position - start->position);
  return sim::StickyError();
}

void tensoryard::simulated_cuda::HoldKernels(bool held) {
  kernels_are_held = held;
  kernels_are_held.notify_all();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (sim::Gpu::Get().FollowsWaitingKernel(*event)) sim::kernels_are_held.wait(true);
  sim::is_waiting_for_upload = event->follows_upload;
  sim::Gpu::Get().RunUpTo(*event);
  sim::is_waiting_for_upload = false;
  return sim::StickyError();
}

namespace {
std::atomic<bool> events_are_held = false;
}  // namespace

void tensoryard::simulated_cuda::HoldEvents(bool held) { events_are_held = held; }

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const bool is_late = sim::kernels_are_held
                           ? sim::Gpu::Get().FollowsWaitingKernel(*event)
                           : !sim::Gpu::Get().HasRun(*event) &&
                                 (events_are_held || !std::exchange(event->was_queried, true));
  if (is_late) return cudaErrorNotReady;
  sim::Gpu::Get().RunUpTo(*event);
  return sim::StickyError();
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* memPool, const cudaMemPoolProps* poolProps) {
  if (poolProps->allocType != cudaMemAllocationTypePinned ||
      poolProps->location.type != cudaMemLocationTypeDevice) {
    return cudaErrorInvalidValue;
  }
  *memPool = new CUmemPoolHandle_st;
  return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t memPool) {
  delete memPool;
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*memPool*/, cudaMemPoolAttr /*attr*/,
                                    void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t /*memPool*/, cudaMemPoolAttr /*attr*/,
                                    void* value) {
  *static_cast<std::uint64_t*>(value) = 0;
  return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*memPool*/, size_t /*minBytesToKeep*/) {
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** ptr, size_t size, cudaMemPool_t /*memPool*/,
                                    cudaStream_t stream) {
  if (sim::StickyError() != cudaSuccess) return sim::StickyError();
  if (sim::Strikes(sim::Fault::kOutOfMemory)) return cudaErrorMemoryAllocation;
  *ptr = sim::Gpu::Get().Allocate(static_cast<std::int64_t>(size), stream);
  return *ptr == nullptr ? cudaErrorMemoryAllocation : cudaSuccess;
}

cudaError_t cudaFreeAsync(void* devPtr, cudaStream_t hStream) {
  sim::Gpu::Get().Free(devPtr, hStream);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  cudaStream_t stream = sim::Gpu::Get().NewStream();
  *devPtr = sim::Gpu::Get().Allocate(static_cast<std::int64_t>(size), stream);
  return *devPtr == nullptr ? cudaErrorMemoryAllocation : cudaStreamQuery(stream);
}

cudaError_t cudaFree(void* devPtr) {
  sim::Gpu::Get().RunAll();
  return cudaFreeAsync(devPtr, sim::Gpu::Get().NewStream());
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned /*flags*/) {
  *pHost = std::malloc(size);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* ptr) {
  std::free(ptr);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  sim::Gpu& gpu = sim::Gpu::Get();
  if (gpu.Holds(dst) != (kind != cudaMemcpyDeviceToHost) ||
      gpu.Holds(src) != (kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  if (kind == cudaMemcpyDeviceToHost)
    sim::CountCall("downloaded bytes", static_cast<std::int64_t>(count));
  const cudaError_t error = sim::Enqueue(stream, [=] { std::memcpy(dst, src, count); });
  if (kind == cudaMemcpyHostToDevice) gpu.NoteUpload(stream);
  return error;
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  sim::RequireOnDevice(devPtr);
  return sim::Enqueue(stream, [=] { std::memset(devPtr, value, count); });
}

// NOLINTEND(readability-identifier-naming)
