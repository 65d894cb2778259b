#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/calls/call.h"
#include "server/calls/calls.h"

namespace tensoryard::server {

// A streaming call that answers with tensors, a chunk at a time.
class ChunkCall : public Call<ChunkReactor> {
 public:
  using Call::Call;

 protected:
  enum class Contents : std::uint8_t { kBytes, kPlainNumbers, kTypesOnly };

  struct Result {
    std::string name;
    ValuePtr value;
  };

  // Sends each result once it is ready, the first from `first_element` on, and ends the call.
  absl::Status Send(std::vector<Result> results, Contents contents, std::int64_t first_element = 0);

 private:
  void FetchNext();
  absl::Status WriteChunk();
  absl::Status CopyChunk(const Tensor& tensor, std::int64_t first, std::int64_t count);
  void OnWriteDone(bool ok) override;

  std::vector<Result> results_;
  Contents contents_ = Contents::kBytes;
  std::size_t current_ = 0;
  std::optional<Tensor> tensor_;
  std::int64_t elements_sent_ = 0;
  // For a paged tensor: the part that is being sent, and the number of its first element.
  std::optional<Tensor> part_;
  std::int64_t part_start_ = 0;
  v1::TensorChunk chunk_;
};

}  // namespace tensoryard::server
