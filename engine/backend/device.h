#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backend/account.h"
#include "engine/backend/stream.h"
#include "engine/core/mutex.h"

namespace tensoryard {

// Every block starts at a multiple of this.
inline constexpr std::int64_t kBlockAlignment = 64;

// How long a pool keeps memory that nothing is using.
inline constexpr std::chrono::seconds kIdleMemoryLifetime(10);

// Frees a Block, and refunds its bytes to the device and to the account that owns it.
struct BlockDeleter {
  Stream* stream = nullptr;
  Account* owner = nullptr;
  std::int64_t bytes = 0;
  void operator()(std::byte* data) const;
};
// Device memory. Dropping it does not block: it is freed after the work now queued on its stream.
using Block = std::unique_ptr<std::byte, BlockDeleter>;

// Counts memory against a device's limit and an account's quota, for a holder that gets the memory
// from the system itself. The destructor refunds it.
class Charge {
 public:
  Charge() = default;
  // Takes over a block's charge. From then on, the caller must free the block's memory.
  explicit Charge(Block block);
  Charge(Charge&& other) noexcept { *this += std::move(other); }
  Charge& operator=(Charge&&) = delete;
  ~Charge() { Refund(bytes_); }

  // Merges two charges, which must be on the same device and account.
  Charge& operator+=(Charge&& other);
  void Refund(std::int64_t bytes);
  std::int64_t bytes() const { return bytes_; }

 private:
  friend Device;

  Device* device_ = nullptr;
  Account* owner_ = nullptr;
  std::int64_t bytes_ = 0;
};

// Returns a leased stream to its device's idle streams.
struct StreamReturner {
  void operator()(Stream* stream) const;
};
// The sole right to queue kernels on a stream. The stream itself lasts as long as its device, so
// blocks may go on referring to it.
using StreamLease = std::unique_ptr<Stream, StreamReturner>;

// A place to keep tensors and compute on them. Thread-safe; must outlive its blocks and leases.
class Device {
 public:
  // Evicts something that can be recovered later, freeing it in the stream's order, and returns
  // whether it did. If `owner` is not null, only that account's memory is evicted.
  using Reclaim = std::function<bool(Stream&, const Account* owner)>;
  // Is told of each allocation, and of each free with negative `bytes`.
  using AllocationLog = std::function<void(const Account&, std::int64_t bytes)>;

  Device(std::string name, Placement placement, std::int64_t memory_limit)
      : name_(std::move(name)), placement_(placement), budget_(memory_limit) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  // "cpu" or "cuda:N".
  const std::string& name() const { return name_; }
  const Budget& budget() const { return budget_; }
  void SetAside(std::int64_t bytes) { budget_.SetAside(bytes); }
  Placement placement() const { return placement_; }

  // Call these two before any allocation.
  void set_reclaim(Reclaim reclaim) { reclaim_ = std::move(reclaim); }
  void set_allocation_log(AllocationLog log) { allocation_log_ = std::move(log); }

  absl::StatusOr<StreamLease> LeaseStream(Account& account);
  void WaitUntilNoStreamIsLeased();

  // Allocates uninitialized memory for work queued on `stream` after this call, and charges it to
  // the stream's account. Fails with RESOURCE_EXHAUSTED, for which IsMemoryPressure is true unless
  // `bytes` could never fit.
  absl::StatusOr<Block> Allocate(std::int64_t bytes, Stream& stream);

  // Charges as Allocate does, and allocates nothing.
  absl::StatusOr<Charge> Reserve(std::int64_t bytes, Stream& stream);

  // Describes the hardware and libraries in use, for people to read.
  virtual std::string Description() const = 0;
  // Returns an error once the device has failed in a way that only a new process can recover from.
  virtual absl::Status Health() const { return absl::OkStatus(); }
  // Whether Gemm should be given factors of this narrow float as they are, for a result of `m` by
  // `n` sums of `k` terms. If not, they are converted first.
  virtual bool MultipliesNatively(DType dtype, std::int64_t m, std::int64_t n,
                                  std::int64_t k) const = 0;
  // How many matrices the fast SVD driver has failed on, so that the robust one had to factor them.
  virtual std::int64_t SvdFallbacks() const { return 0; }
  // Waits for the kernels that are being compiled in the background. Returns how many kernels have
  // been compiled at run time and kept.
  virtual absl::StatusOr<std::int64_t> FinishCompiling() { return 0; }
  // Freed memory that the pool keeps for reuse.
  virtual std::int64_t CachedBytes() const = 0;
  // The part of the memory in use that came from malloc.
  virtual std::int64_t HeapBytes() const { return 0; }
  // Called a few times a second: gives memory that has lain unused back to the system.
  virtual void ReleaseIdleMemory() = 0;

 protected:
  // For a derived class whose streams must be destroyed before its own members are.
  void DestroyStreams() ABSL_NO_THREAD_SAFETY_ANALYSIS { streams_.clear(); }

 private:
  friend BlockDeleter;
  friend Charge;
  friend StreamReturner;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
  // Returns null when the device itself is out of memory.
  virtual absl::StatusOr<std::byte*> AllocateBytes(std::int64_t bytes, Stream& stream) = 0;
  virtual void FreeBytes(std::byte* data, std::int64_t bytes, Stream& stream) = 0;

  absl::Status TakeFrom(Budget& budget, std::int64_t bytes, Stream& stream);
  // These charge and refund both the account's quota and the device's limit.
  absl::Status Take(std::int64_t bytes, Stream& stream);
  void GiveBack(std::int64_t bytes, Account& owner);
  // Updates the peaks and the log. `bytes` is negative for a free.
  void NoteAllocation(std::int64_t bytes, Account& owner);

  const std::string name_;
  const Placement placement_;
  Budget budget_;
  Reclaim reclaim_;
  AllocationLog allocation_log_;
  Mutex streams_mutex_;
  Condition stream_returned_;
  std::vector<std::unique_ptr<Stream>> streams_ ABSL_GUARDED_BY(streams_mutex_);
  std::vector<Stream*> idle_streams_ ABSL_GUARDED_BY(streams_mutex_);
};

}  // namespace tensoryard
