#include "client/pipeline.h"

#include "engine/core/status.h"

namespace tensoryard::client {
namespace {

constexpr std::size_t kBatchCommands = 512;
// A message above gRPC's limit would end the stream, and the session with it.
constexpr std::size_t kMaxCommandBytes = 2 * kMiB;
// Sent, and not yet taken in by the server.
constexpr std::uint64_t kMaxInFlight = 16384;

}  // namespace

Pipeline::Pipeline(Stub& stub, const std::string& session)
    : session_(session),
      stream_(stub.Run(&context_)),
      batch_(google::protobuf::Arena::Create<v1::RunRequest>(&arena_)) {
  batch_->set_session(session);
  // The lease stops running once the stream is attached. A failure shows at the next call.
  WriteBatch().IgnoreError();
}

Pipeline::~Pipeline() {
  context_.TryCancel();
  ReadUntil([] { return false; }).IgnoreError();
}

v1::Command& Pipeline::AddCommand() {
  if (batch_->commands().empty()) batch_->set_first_sequence(last_sequence_ + 1);
  ++last_sequence_;
  return *batch_->add_commands();
}

absl::Status Pipeline::Queued(std::int64_t weight) {
  weight_ += std::min(weight, kUrgent);
  if (weight_ < kUrgent && batch_->commands().size() + releases_.size() < kBatchCommands) {
    return absl::OkStatus();
  }
  TY_RETURN_IF_ERROR(WriteBatch());
  return ReadUntil([&] { return last_sequence_ - acknowledged_ <= kMaxInFlight; });
}

absl::Status Pipeline::WriteBatch() {
  if (!releases_.empty()) {
    AddCommand().mutable_release()->mutable_handles()->Assign(releases_.begin(), releases_.end());
    releases_.clear();
  }
  const bool written = stream_->Write(*batch_);
  arena_.Reset();
  batch_ = google::protobuf::Arena::Create<v1::RunRequest>(&arena_);
  weight_ = 0;
  return written ? absl::OkStatus() : ReadUntil([] { return false; });
}

absl::Status Pipeline::Send(std::int64_t weight, Fill fill) {
  const std::scoped_lock lock(sending_);
  fill(AddCommand());
  return Queued(weight);
}

void Pipeline::Release(std::uint64_t handle, std::int64_t weight) {
  const std::scoped_lock lock(sending_);
  releases_.push_back(handle);
  // A stream that has ended takes its handles with it.
  Queued(weight).IgnoreError();
}

absl::StatusOr<v1::Reply> Pipeline::Request(Fill fill) {
  v1::Command command;
  fill(command);
  // Every op is asked about before it is sent, so this guards Send as well.
  if (const std::size_t bytes = command.ByteSizeLong(); bytes > kMaxCommandBytes) {
    return InvalidArgument("the request takes %d bytes, and the limit is %d", bytes,
                           kMaxCommandBytes);
  }
  std::unique_lock lock(sending_);
  AddCommand() = std::move(command);
  const std::uint64_t sequence = last_sequence_;
  TY_RETURN_IF_ERROR(WriteBatch());
  lock.unlock();

  decltype(replies_)::node_type reply;
  TY_RETURN_IF_ERROR(ReadUntil([&] { return !(reply = replies_.extract(sequence)).empty(); }));
  if (reply.mapped().has_error()) return wire::FromWire(reply.mapped().error());
  return std::move(reply.mapped());
}

absl::StatusOr<v1::SessionPoint> Pipeline::Flush() {
  const std::scoped_lock lock(sending_);
  if (!batch_->commands().empty() || !releases_.empty()) TY_RETURN_IF_ERROR(WriteBatch());
  v1::SessionPoint point;
  point.set_id(session_);
  point.set_after(last_sequence_);
  return point;
}

absl::Status Pipeline::ReadUntil(absl::FunctionRef<bool()> done) {
  std::unique_lock lock(receiving_);
  while (!done()) {
    TY_RETURN_IF_ERROR(ended_);
    if (std::exchange(reading_, true)) {
      arrived_.wait(lock);
      continue;
    }
    lock.unlock();
    v1::RunResponse response;
    absl::Status ended;
    if (!stream_->Read(&response)) {
      const grpc::Status cause = stream_->Finish();
      ended = absl::UnavailableError("lost the session: " +
                                     (cause.ok() ? "its stream ended" : cause.error_message()));
    }
    lock.lock();
    reading_ = false;
    ended_ = ended;
    acknowledged_ = std::max(acknowledged_, response.received());
    for (v1::Reply& reply : *response.mutable_replies())
      replies_[reply.sequence()] = std::move(reply);
    arrived_.notify_all();
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::client
