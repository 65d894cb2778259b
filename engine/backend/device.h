#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backend/budget.h"
#include "engine/backend/stream.h"

namespace tensoryard {

// Every block starts at a multiple of this.
inline constexpr std::int64_t kBlockAlignment = 64;

// How long a pool keeps memory that nothing is using.
inline constexpr std::chrono::seconds kIdleMemoryLifetime(10);

struct BlockDeleter {
  Stream* stream = nullptr;
  std::int64_t bytes = 0;
  void operator()(std::byte* data) const;
};
// Device memory. Dropping it frees it in the order of the stream it came from, without blocking.
using Block = std::unique_ptr<std::byte, BlockDeleter>;

struct StreamReturner {
  void operator()(Stream* stream) const;
};
// The sole right to queue kernels on a stream. The stream itself lasts as long as its device, so
// blocks may go on referring to it.
using StreamLease = std::unique_ptr<Stream, StreamReturner>;

// A place to keep tensors and compute on them. Thread-safe; must outlive its blocks and leases.
class Device {
 public:
  Device(std::string name, std::int64_t memory_limit)
      : name_(std::move(name)), budget_(memory_limit) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  // "cpu" or "cuda:N".
  const std::string& name() const { return name_; }
  const Budget& budget() const { return budget_; }

  absl::StatusOr<StreamLease> LeaseStream();
  void WaitUntilNoStreamIsLeased();

  // Uninitialized memory for work queued on `stream` after this call. Fails with
  // RESOURCE_EXHAUSTED, of kind kMemoryPressure unless `bytes` could never fit.
  absl::StatusOr<Block> Allocate(std::int64_t bytes, Stream& stream);

  // The hardware and libraries in use, for people.
  virtual std::string Description() const = 0;
  // Whether Gemm takes this narrow float as its input dtype.
  virtual bool MultipliesNatively(DType /*dtype*/) const { return false; }
  // Freed memory that the pool keeps for reuse.
  virtual std::int64_t CachedBytes() const = 0;
  // Called a few times a second: gives memory that has lain unused back to the system.
  virtual void ReleaseIdleMemory() = 0;

 protected:
  // For a derived destructor whose streams must go before its own members do.
  void DestroyStreams() { streams_.clear(); }

 private:
  friend BlockDeleter;
  friend StreamReturner;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
  // Null when the device itself is out of memory.
  virtual absl::StatusOr<std::byte*> AllocateBytes(std::int64_t bytes, Stream& stream) = 0;
  virtual void FreeBytes(std::byte* data, std::int64_t bytes, Stream& stream) = 0;

  const std::string name_;
  Budget budget_;
  std::mutex streams_mutex_;
  std::condition_variable stream_returned_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<Stream*> idle_streams_;
};

}  // namespace tensoryard
