#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "engine/store/change.h"
#include "engine/store/chunk_file.h"

namespace tensoryard {

// Along axis 0. A scalar is one row.
inline std::int64_t RowCount(const TensorType& type) {
  return type.rank() == 0 ? 1 : type.shape[0];
}
std::int64_t RowBytes(const TensorType& type);
Tensor RowRange(const Tensor& tensor, std::int64_t first, std::int64_t end);

// The rows of one name, as a list of immutable chunks. With a data directory each has a file, and
// memory need hold only some of the last rows. A copy is a snapshot.
class Contents {
 public:
  struct Chunk {
    std::int64_t rows = 0;
    // Those at the start of the file that the name has dropped.
    std::int64_t skipped_rows = 0;
    std::shared_ptr<ChunkFile> file;
  };

  // What Keep would do on disk.
  struct Cut {
    std::vector<std::shared_ptr<ChunkFile>> dropped;
    std::int64_t skipped_rows = 0;  // Of the first chunk that stays.
  };

  std::int64_t rows() const { return rows_; }
  bool has_rows_in_memory() const { return !held_.empty(); }
  bool is_in_memory() const { return held_rows_ == rows_; }
  // Whether Join has nothing to do.
  bool is_joined() const { return is_in_memory() && held_.size() <= 1; }

  Contents LastChunk() const;

  // `tensor` has the chunk's rows, unless they are only on disk.
  void Add(Chunk chunk, std::optional<Tensor> tensor);
  // Drops all rows outside [first, end). `end` lies between chunks.
  void Keep(std::int64_t first, std::int64_t end);
  Cut PlanCut(std::int64_t first, std::int64_t end) const;

  // All the rows as one tensor, with the rest of its type and its placement from `info`.
  absl::StatusOr<Tensor> Join(const NameInfo& info, Streams& streams);
  // Holds what Join gave in place of its pieces.
  void Hold(const Tensor& joined);

  // Leaves the rows on disk only, and gives what was held, for the caller to drop.
  std::list<Tensor> Evict();
  // Holds an evicted tensor again, if a session has kept it alive.
  void Revive();

 private:
  void KeepHeld(std::int64_t first, std::int64_t end);
  absl::Status ReadInto(const Tensor& joined, const Stream& host) const;

  std::int64_t rows_ = 0;
  std::list<Chunk> chunks_;
  // The last rows. They start between chunks, and one tensor may span several.
  std::int64_t held_rows_ = 0;
  std::list<Tensor> held_;
  std::optional<WeakTensor> evicted_;
};

}  // namespace tensoryard
