#include "client/snapshot.h"

#include "client/connection.h"
#include "client/stored_messages.h"

namespace tensoryard::client {
namespace {

class SnapshotStream final : public Snapshot {
 public:
  SnapshotStream(std::unique_ptr<Link> link, std::string_view prefix)
      : link_(std::move(link)),
        prefix_(prefix),
        context_(*link_),
        stream_(link_->stub().Snapshot(&context_)) {}

  ~SnapshotStream() override {
    if (!ended_.ok()) return;
    is_owed_more_ ? context_.TryCancel() : static_cast<void>(stream_->WritesDone());
    for (v1::SnapshotResponse unwanted; stream_->Read(&unwanted);) {
    }
    stream_->Finish();
  }

  absl::StatusOr<std::vector<StoredTensor>> NextPage() override {
    v1::SnapshotRequest request;
    request.set_prefix(prefix_);
    TY_RETURN_IF_ERROR(Ask(request));
    TY_ASSIGN_OR_RETURN(const v1::SnapshotResponse response, Receive());
    is_owed_more_ = false;
    std::vector<StoredTensor> page;
    for (const v1::StoredTensor& stored : response.page().tensors()) {
      TY_ASSIGN_OR_RETURN(page.emplace_back(), StoredFromWire(stored.name(), stored));
    }
    return page;
  }

  absl::Status Read(std::span<const Block> blocks, Wanted wanted, Sink sink) override {
    if (blocks.empty()) return absl::OkStatus();
    v1::SnapshotRequest request;
    request.set_checksums_only(wanted == Wanted::kChecksums);
    for (const Block& block : blocks) {
      v1::SnapshotRequest::Block& out = *request.add_blocks();
      out.set_name(block.name);
      out.set_number(block.number);
    }
    TY_RETURN_IF_ERROR(Ask(request));
    for (std::size_t received = 0; received < blocks.size();) {
      TY_ASSIGN_OR_RETURN(const v1::SnapshotResponse response, Receive());
      for (const std::string& bytes : response.blocks()) {
        if (received == blocks.size())
          return absl::DataLossError("the server sent too many blocks");
        TY_RETURN_IF_ERROR(sink(received++, bytes));
      }
    }
    is_owed_more_ = false;
    return absl::OkStatus();
  }

 private:
  absl::Status Ask(const v1::SnapshotRequest& request) {
    TY_RETURN_IF_ERROR(ended_);
    is_owed_more_ = true;
    // If this fails, so does the next read, which learns why.
    stream_->Write(request);
    return absl::OkStatus();
  }

  absl::StatusOr<v1::SnapshotResponse> Receive() {
    v1::SnapshotResponse response;
    if (stream_->Read(&response)) return response;
    ended_ = FromGrpc(stream_->Finish(), context_);
    if (absl::IsUnimplemented(ended_))
      ended_ = FailedPrecondition("the server is too old for backups, so upgrade it");
    ended_.Update(absl::InternalError("the server ended the snapshot early"));
    return ended_;
  }

  const std::unique_ptr<Link> link_;
  const std::string prefix_;
  CallContext context_;
  const std::unique_ptr<grpc::ClientReaderWriter<v1::SnapshotRequest, v1::SnapshotResponse>>
      stream_;
  // Whether the last request has yet to be answered in full.
  bool is_owed_more_ = false;
  absl::Status ended_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Snapshot>> Snapshot::Open(const std::string& address,
                                                         const ConnectOptions& options,
                                                         std::string_view prefix) {
  TY_RETURN_IF_ERROR(Connection::CheckNotForked());
  TY_RETURN_IF_ERROR(CheckIsText(prefix));
  TY_ASSIGN_OR_RETURN(std::unique_ptr<Link> link, Link::Open(address, options));
  return std::make_unique<SnapshotStream>(std::move(link), prefix);
}

}  // namespace tensoryard::client
