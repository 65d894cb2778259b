#include "server/calls/chunk_call.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "engine/core/element_cast.h"
#include "server/messages/tensor_messages.h"

namespace tensoryard::server {
namespace {

// Up to here, a copy costs less than the extra round that lending the tensor's memory takes.
constexpr std::int64_t kAlwaysCopiedBytes = 64 * kKiB;

}  // namespace

absl::Status ChunkCall::Send(std::vector<Result> results, Contents contents,
                             std::int64_t first_element) {
  elements_sent_ = first_element;
  results_ = std::move(results);
  contents_ = contents;
  FetchNext();
  session()->work().Pump();
  return absl::OkStatus();
}

void ChunkCall::FetchNext() {
  session()->work().Fetch(std::exchange(results_[current_].value, nullptr),
                          Resume([this](absl::StatusOr<Tensor> tensor) {
                            TY_ASSIGN_OR_RETURN(tensor_, std::move(tensor));
                            if (elements_sent_ < 0 || elements_sent_ > tensor_->element_count()) {
                              return InvalidArgument("%v has no element %d", tensor_->type(),
                                                     elements_sent_);
                            }
                            chunk_.set_name(results_[current_].name);
                            wire::SetType(tensor_->type(), *chunk_.mutable_type());
                            chunk_.set_device(DeviceName(state().engine, tensor_->placement()));
                            return WriteChunk();
                          }),
                          contents_ == Contents::kTypesOnly ? -1 : kMaxTensorBytes);
}

absl::Status ChunkCall::WriteChunk() {
  const Tensor& tensor = *tensor_;  // NOLINT(*-optional-access): FetchNext has set it.
  const std::int64_t total = contents_ == Contents::kTypesOnly ? 0 : tensor.element_count();
  if (tensor.is_paged() && !part_ && elements_sent_ < total) {
    part_start_ = elements_sent_;
    session()->work().FetchPart(tensor, part_start_, Resume([this](absl::StatusOr<Tensor> part) {
                                  TY_ASSIGN_OR_RETURN(part_, std::move(part));
                                  return WriteChunk();
                                }));
    return absl::OkStatus();
  }
  const Tensor& from = part_ ? *part_ : tensor;
  const std::int64_t first = elements_sent_ - (part_ ? part_start_ : 0);
  const std::int64_t left = part_ ? part_->element_count() - first : total - first;
  const std::int64_t width = contents_ == Contents::kPlainNumbers
                                 ? ComponentCount(tensor.dtype()) * std::int64_t{sizeof(double)}
                                 : ItemSize(tensor.dtype());
  const std::int64_t count = std::min(left, wire::kChunkBytes / width);
  const bool lent =
      contents_ == Contents::kBytes && from.is_dense() && count * width > kAlwaysCopiedBytes;
  if (lent) {
    // No copy: the tensor stays alive until the transport has sent its memory.
    const auto* data = reinterpret_cast<const char*>(from.host_data()) + (first * width);
    const std::string_view bytes(data, static_cast<std::size_t>(count * width));
    chunk_.set_data(absl::MakeCordFromExternal(bytes, [from] {}));
  } else if (count > 0) {
    TY_RETURN_IF_ERROR(CopyChunk(from, first, count));
  }
  if (count == left) part_.reset();
  elements_sent_ += count;
  state().bytes_sent += count * ItemSize(tensor.dtype());
  if (elements_sent_ == total) {
    tensor_.reset();
    elements_sent_ = 0;
    ++current_;
  }
  // A client that drops the tensor when the call ends must find its memory free.
  current_ == results_.size() && !lent ? WriteLast(chunk_) : Write(chunk_);
  return absl::OkStatus();
}

absl::Status ChunkCall::CopyChunk(const Tensor& tensor, std::int64_t first, std::int64_t count) {
  const auto bytes = static_cast<std::size_t>(count * ItemSize(tensor.dtype()));
  auto copy = std::make_unique_for_overwrite<char[]>(bytes);
  TY_RETURN_IF_ERROR(CopyOut(state(), tensor, first, count, copy.get()));
  const std::string_view view(copy.get(), bytes);
  if (contents_ == Contents::kBytes) {
    chunk_.set_data(absl::MakeCordFromExternal(view, [copy = std::move(copy)] {}));
    return absl::OkStatus();
  }
  for (std::int64_t i = 0; i < count * ComponentCount(tensor.dtype()); ++i) {
    chunk_.add_values(LoadAs<double>(ComponentType(tensor.dtype()), view.data(), i));
  }
  return absl::OkStatus();
}

void ChunkCall::OnWriteDone(bool ok) {
  AfterWrite(ok, [this] {
    chunk_.Clear();
    if (tensor_) return WriteChunk();
    current_ == results_.size() ? End(absl::OkStatus()) : FetchNext();
    return absl::OkStatus();
  });
}

}  // namespace tensoryard::server
