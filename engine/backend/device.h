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

struct BlockDeleter {
  Stream* stream = nullptr;
  Account* owner = nullptr;
  std::int64_t bytes = 0;
  void operator()(std::byte* data) const;
};
// Device memory. Dropping it frees it in the order of the stream it came from, without blocking.
using Block = std::unique_ptr<std::byte, BlockDeleter>;

// Memory that counts against a device's limit and an account's quota, though its holder gets it
// from the system by itself. It is refunded when this goes.
class Charge {
 public:
  Charge() = default;
  // Takes over the charge of a block, whose memory the caller must from then on free.
  explicit Charge(Block block);
  Charge(Charge&& other) noexcept { *this += std::move(other); }
  Charge& operator=(Charge&&) = delete;
  ~Charge() { Refund(bytes_); }

  // Both must be of one device and one account.
  Charge& operator+=(Charge&& other);
  void Refund(std::int64_t bytes);
  std::int64_t bytes() const { return bytes_; }

 private:
  friend Device;

  Device* device_ = nullptr;
  Account* owner_ = nullptr;
  std::int64_t bytes_ = 0;
};

struct StreamReturner {
  void operator()(Stream* stream) const;
};
// The sole right to queue kernels on a stream. The stream itself lasts as long as its device, so
// blocks may go on referring to it.
using StreamLease = std::unique_ptr<Stream, StreamReturner>;

// A place to keep tensors and compute on them. Thread-safe; must outlive its blocks and leases.
class Device {
 public:
  // Frees something that can be had again, in the order of the stream, and says whether it did. If
  // there is an owner, it must be theirs.
  using Reclaim = std::function<bool(Stream&, const Account* owner)>;
  // The bytes are negative for a free.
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

  // These two come before any allocation.
  void set_reclaim(Reclaim reclaim) { reclaim_ = std::move(reclaim); }
  void set_allocation_log(AllocationLog log) { allocation_log_ = std::move(log); }

  absl::StatusOr<StreamLease> LeaseStream(Account& account);
  void WaitUntilNoStreamIsLeased();

  // Uninitialized memory for work queued on `stream` after this call, and charged to its
  // account. Fails with RESOURCE_EXHAUSTED, which IsMemoryPressure unless `bytes` could never fit.
  absl::StatusOr<Block> Allocate(std::int64_t bytes, Stream& stream);

  // Charges as Allocate does, and allocates nothing.
  absl::StatusOr<Charge> Reserve(std::int64_t bytes, Stream& stream);

  // The hardware and libraries in use, for people.
  virtual std::string Description() const = 0;
  // An error once the device has failed in a way that only a new process can recover from.
  virtual absl::Status Health() const { return absl::OkStatus(); }
  // Whether Gemm takes this narrow float as its input dtype.
  virtual bool MultipliesNatively(DType /*dtype*/) const { return false; }
  // How many matrices a fast SVD driver has got wrong, so that a slow one had to factor them.
  virtual std::int64_t SvdFallbacks() const { return 0; }
  // Freed memory that the pool keeps for reuse.
  virtual std::int64_t CachedBytes() const = 0;
  // The part of what is in use that came from malloc.
  virtual std::int64_t HeapBytes() const { return 0; }
  // Called a few times a second: gives memory that has lain unused back to the system.
  virtual void ReleaseIdleMemory() = 0;

 protected:
  // For a derived destructor whose streams must go before its own members do.
  void DestroyStreams() ABSL_NO_THREAD_SAFETY_ANALYSIS { streams_.clear(); }

 private:
  friend BlockDeleter;
  friend Charge;
  friend StreamReturner;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
  // Null when the device itself is out of memory.
  virtual absl::StatusOr<std::byte*> AllocateBytes(std::int64_t bytes, Stream& stream) = 0;
  virtual void FreeBytes(std::byte* data, std::int64_t bytes, Stream& stream) = 0;

  absl::Status TakeFrom(Budget& budget, std::int64_t bytes, Stream& stream);
  // These take from the account's quota and the device's limit, and give back to both.
  absl::Status Take(std::int64_t bytes, Stream& stream);
  void GiveBack(std::int64_t bytes, Account& owner);
  // A negative number of bytes were freed.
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
