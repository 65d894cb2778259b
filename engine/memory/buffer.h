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
// it. After that it changes only through ClaimForWriting, so a copy once made stays valid.
// Thread-safe.
//
// A *paged* buffer has no memory of its own: a Pager supplies its bytes on demand. Views of it cost
// nothing, and paging.h gives ordinary tensors with the same values.
class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  // Data derived from all of a buffer's bytes and cached with the buffer, such as a decoded
  // program.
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
  // Makes a paged buffer.
  Buffer(std::int64_t bytes, std::shared_ptr<Pager> pager)
      : bytes_(bytes), pager_(std::move(pager)) {}
  // Makes a buffer over host memory that `lender` keeps valid and unchanged.
  Buffer(std::span<std::byte> borrowed, std::shared_ptr<const void> lender)
      : bytes_(std::ssize(borrowed)), lender_(std::move(lender)), host_data_(borrowed.data()) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::int64_t bytes() const { return bytes_; }
  // Null unless the buffer is paged.
  const std::shared_ptr<Pager>& pager() const { return pager_; }
  // Null if the buffer is paged, or while its bytes are only on the accelerator. Once the bytes are
  // on the host, they stay there.
  std::byte* host_data() const { return host_data_.load(std::memory_order_acquire); }

  bool is_on_accelerator();

  // Returns the bytes' address on the device at `placement`, which stays valid until `streams`
  // calls Unpin. Copies the bytes there if needed, and orders the work that `streams` queues next
  // after whichever stream wrote them.
  absl::StatusOr<std::byte*> Acquire(Placement placement, Streams& streams);

  // Waits for the index checks that the bytes depend on (see doubts.h), and returns the first
  // error. Bytes on the host have already passed their checks.
  absl::Status ResolveDoubts();

  // Makes `streams` wait for the buffer's writer now, without acquiring the buffer. A later Acquire
  // then need not wait for what the writer queues in the meantime.
  absl::Status OrderAfterWriter(Streams& streams);

  // Lets the buffer's only owner overwrite it through `streams`. Returns false unless the buffer
  // owns its memory and its only copy is at `placement`.
  bool ClaimForWriting(Placement placement, Streams& streams);
  // Takes the memory out of a buffer that was claimed on the host and will not be used again.
  Block TakeHostBlock();

  // Makes a buffer on the accelerator keep itself alive, as a cache, until it is evicted or
  // StopKeeping is called. Its bytes must be available elsewhere, and have passed their checks.
  void KeepAsCache();
  void StopKeeping();

  // Null unless one was set. ClaimForWriting refuses a buffer that has an interpretation.
  std::shared_ptr<Interpretation> interpretation();
  void set_interpretation(std::shared_ptr<Interpretation> interpretation);

  // Moves the bytes to the host, and frees the accelerator's block as `stream`'s next work. Returns
  // false if the bytes are in use or the host has no room.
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
  // The pending index checks of the step that filled `accelerator_`.
  std::shared_ptr<const Doubts> doubts_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Interpretation> interpretation_ ABSL_GUARDED_BY(mutex_);
  // The buffer's reference to itself, from KeepAsCache until it is evicted or StopKeeping is
  // called.
  std::shared_ptr<Buffer> self_ ABSL_GUARDED_BY(mutex_);
  // These three are used only while the buffer is on the accelerator and large enough to evict.
  Residency* residency_ ABSL_GUARDED_BY(mutex_) = nullptr;
  EvictionOrder<Buffer>::Place place_;
  std::vector<std::weak_ptr<void>> pins_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
