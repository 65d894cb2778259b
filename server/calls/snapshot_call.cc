#include <algorithm>
#include <deque>

#include "server/calls/call.h"
#include "server/calls/calls.h"
#include "server/calls/queries.h"
#include "wire/blocks.h"

namespace tensoryard::server {
namespace {

// For each tenant. Each holds a list of all its names, outside the memory limit.
constexpr int kMostOpenSnapshots = 8;

class SnapshotCall final : public Call<SnapshotReactor> {
 public:
  SnapshotCall(const Caller& caller, Context& context)
      : Call(caller, context), has_room_(++state().snapshots <= kMostOpenSnapshots) {}
  ~SnapshotCall() override { --state().snapshots; }

 private:
  absl::Status Begin() override {
    if (!has_room_)
      return ResourceExhausted("the limit of %d open snapshots is reached", kMostOpenSnapshots);
    AwaitClient();
    return Join(v1::SessionPoint(), [this] { return ReadRequest(); });
  }

  // The stall timeout does not run between requests, when a backup may be checking its own files.
  absl::Status ReadRequest() {
    StartRead(&request_);
    return absl::OkStatus();
  }

  void OnReadDone(bool ok) override {
    Enter([this, ok] {
      StopAwaitingClient();
      if (!ok) {
        End(CheckNotCancelled());
        return absl::OkStatus();
      }
      if (!std::exchange(is_taken_, true)) TY_RETURN_IF_ERROR(Take());
      if (request_.blocks_size() > wire::kMostBlocksAsked) {
        return InvalidArgument("a request takes at most %d blocks, got %d", wire::kMostBlocksAsked,
                               request_.blocks_size());
      }
      blocks_sent_ = 0;
      return request_.blocks().empty() ? SendNextPage() : SendBlocks();
    });
  }

  absl::Status Take() {
    const std::string_view prefix = request_.prefix();
    TY_RETURN_IF_ERROR(CheckPrefix(prefix));
    state().tenant.names.ForEachLive({&prefix, 1}, "", [this](const Stored& stored) {
      names_.push_back(stored);
      return true;
    });
    return absl::OkStatus();
  }

  absl::Status SendNextPage() {
    names_.erase(names_.begin(), names_.begin() + page_size_);
    std::vector<NameInfo> next(std::min(names_.size(), kNamesPerPage + 1));
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = names_[i].Described();
    FillPage(state().engine, next, *response_.mutable_page());
    page_size_ = response_.page().tensors_size();
    Write(response_);
    return absl::OkStatus();
  }

  absl::StatusOr<Session::StoredRange> RangeOf(const v1::SnapshotRequest::Block& block) const {
    if (std::cmp_greater_equal(block.name(), page_size_))
      return InvalidArgument("the page has %d names, and so no name %d", page_size_, block.name());
    const Stored& stored = names_[block.name()];
    const std::int64_t size = stored.info.type.byte_size();
    if (block.number() < 0 || block.number() >= wire::BlockCount(size))
      return InvalidArgument("%s has no block %d", Quoted(stored.info.name), block.number());
    const std::int64_t begin = block.number() * wire::kBlockBytes;
    return Session::StoredRange{stored, {begin, begin + wire::BytesOfBlock(size, block.number())}};
  }

  // Reads the next of the blocks that were asked for, less than two full ones' worth.
  absl::Status SendBlocks() {
    std::vector<Session::StoredRange> ranges;
    for (std::int64_t bytes = 0;
         bytes < wire::kBlockBytes && blocks_sent_ < request_.blocks_size();) {
      TY_ASSIGN_OR_RETURN(ranges.emplace_back(), RangeOf(request_.blocks(blocks_sent_++)));
      bytes += ranges.back().range.size();
    }
    session()->work().FetchStored(std::move(ranges),
                                  Resume([this](absl::StatusOr<std::vector<std::string>> blocks) {
                                    TY_RETURN_IF_ERROR(blocks.status());
                                    for (std::string& block : *blocks) {
                                      if (request_.checksums_only()) {
                                        const wire::Checksum checksum = wire::ChecksumOf(block);
                                        response_.add_blocks(checksum.data(), checksum.size());
                                      } else {
                                        state().bytes_sent += std::ssize(block);
                                        response_.add_blocks(std::move(block));
                                      }
                                    }
                                    Write(response_);
                                    return absl::OkStatus();
                                  }));
    return absl::OkStatus();
  }

  void OnWriteDone(bool ok) override {
    AfterWrite(ok, [this] {
      response_ = {};
      return blocks_sent_ < request_.blocks_size() ? SendBlocks() : ReadRequest();
    });
  }

  const bool has_room_;
  bool is_taken_ = false;
  // The current page, and the names after it.
  std::deque<Stored> names_;
  int page_size_ = 0;
  v1::SnapshotRequest request_;
  int blocks_sent_ = 0;
  v1::SnapshotResponse response_;
};

}  // namespace

SnapshotReactor* StartSnapshot(const Caller& caller, Context& context) {
  return SnapshotCall::Launch(std::make_shared<SnapshotCall>(caller, context));
}

}  // namespace tensoryard::server
