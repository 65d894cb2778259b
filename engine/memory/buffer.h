#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backend/device.h"
#include "engine/core/mutex.h"
#include "engine/memory/pager.h"
#include "engine/memory/residency.h"
#include "engine/memory/streams.h"

namespace tensoryard {

// Bytes that lie on the host, on the accelerator or on both. The op that allocates a buffer fills
// it; after that it changes only if it is claimed, so a copy once made stays valid. Thread-safe.
//
// A *paged* buffer has no memory of its own. Views of it cost nothing, and paging.h gives ordinary
// tensors with the same values.
class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  // Something that was worked out from all the bytes, and is worth keeping for as long as they
  // last.
  class Interpretation {
   public:
    Interpretation() = default;
    Interpretation(const Interpretation&) = delete;
    Interpretation& operator=(const Interpretation&) = delete;
    virtual ~Interpretation() = default;
  };

  static absl::StatusOr<std::shared_ptr<Buffer>> Allocate(std::int64_t bytes, Placement placement,
                                                          Streams& streams);

  explicit Buffer(std::int64_t bytes) : bytes_(bytes) {}
  // A paged buffer.
  Buffer(std::int64_t bytes, std::shared_ptr<Pager> pager)
      : bytes_(bytes), pager_(std::move(pager)) {}
  // A buffer over host memory that `lender` keeps valid and unchanged.
  Buffer(std::span<std::byte> borrowed, std::shared_ptr<const void> lender)
      : bytes_(std::ssize(borrowed)), lender_(std::move(lender)), host_data_(borrowed.data()) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::int64_t bytes() const { return bytes_; }
  // Null unless the buffer is paged.
  const std::shared_ptr<Pager>& pager() const { return pager_; }
  // Null if it is paged, or while the bytes are only on the accelerator. Once here, they stay.
  std::byte* host_data() const { return host_data_.load(std::memory_order_acquire); }

  bool is_on_accelerator();

  // The address for work that `streams` queues at `placement`, until it unpins. Copies the bytes
  // there if they are not, and orders that work after whichever stream wrote them.
  absl::StatusOr<std::byte*> Acquire(Placement placement, Streams& streams);

  // Waits for the checks that its bytes depend on, and gives the first error. Bytes that are on the
  // host have passed them.
  absl::Status ResolveDoubts();

  // Only the ordering, so that a later Acquire need not follow what the writer queues meanwhile.
  absl::Status OrderAfterWriter(Streams& streams);

  // For its one owner, which may then fill it anew through `streams`. False unless its only bytes
  // are at `placement`, and are its own.
  bool ClaimForWriting(Placement placement, Streams& streams);
  // For one that was claimed on the host, and that will not be used again.
  Block TakeHostBlock();

  // Makes a buffer on the accelerator, whose bytes can be had again, keep itself alive until it is
  // evicted or is told to stop. Its bytes must be beyond doubt.
  void KeepAsCache();
  void StopKeeping();

  // Null unless one was set. A buffer that has one can no longer be claimed.
  std::shared_ptr<Interpretation> interpretation();
  void set_interpretation(std::shared_ptr<Interpretation> interpretation);

  // Moves the bytes to the host and frees their block in the order of `stream`. False if they are
  // in use, or the host has no room.
  bool Evict(Stream& stream);

 private:
  void SetHost(Block block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetAccelerator(Block block, Residency& residency) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void DropAccelerator() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Pin(Streams& streams) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AddReader(Stream& stream) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Upload(Stream& stream, Streams& streams) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Download(Stream& stream, Stream& host) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::int64_t bytes_;
  const std::shared_ptr<Pager> pager_;
  const std::shared_ptr<const void> lender_;
  std::atomic<std::byte*> host_data_ = nullptr;

  Mutex mutex_;
  Block host_ ABSL_GUARDED_BY(mutex_);
  Block accelerator_ ABSL_GUARDED_BY(mutex_);
  // The streams, besides its writer, that have read `accelerator_`.
  std::vector<Stream*> readers_ ABSL_GUARDED_BY(mutex_);
  // Those of the step that filled `accelerator_`.
  std::shared_ptr<const Doubts> doubts_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Interpretation> interpretation_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Buffer> self_ ABSL_GUARDED_BY(mutex_);  // Between KeepAsCache and its end.
  // These three are for a buffer that may be evicted.
  Residency* residency_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Residency::Entry entry_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::weak_ptr<void>> pins_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
