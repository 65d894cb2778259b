#include "client/pipeline.h"

#include "absl/strings/str_cat.h"
#include "engine/core/status.h"

namespace tensoryard::client {
namespace {

constexpr std::size_t kBatchCommands = 512;
// A message above gRPC's limit would end the stream, and the session with it.
constexpr std::size_t kMaxCommandBytes = 2 * kMiB;
// Sent, and not yet taken in by the server.
constexpr std::uint64_t kMaxInFlight = 16384;
constexpr std::int64_t kMaxBytesInFlight = 16 * kMiB;
constexpr int kMostFruitlessCuts = 100;

}  // namespace

Pipeline::Pipeline(Link& link, const std::string& session) : link_(link), session_(session) {
  // The lease stops running once the stream is attached. A failure shows at the next call.
  v1::RunResponse unused;
  OpenStream(unused);
}

Pipeline::~Pipeline() {
  if (stream_ == nullptr) return;
  context_->TryCancel();
  for (v1::RunResponse response; stream_->Read(&response);) {
  }
  stream_->Finish();
}

bool Pipeline::OpenStream(v1::RunResponse& answer) {
  const MutexLock lock(writing_);
  context_ = std::make_unique<CallContext>(link_);
  stream_ = link_.stub().Run(context_.get());
  ++streams_opened_;
  v1::RunRequest greeting;
  greeting.set_session(session_);
  greeting.set_acknowledged(last_response_);
  if (!stream_->Write(greeting) || unconfirmed_.empty() || !stream_->Read(&answer)) return false;
  for (const auto& batch : unconfirmed_) {
    if (batch->last_sequence > answer.received() && !stream_->Write(batch->request)) break;
  }
  return true;
}

v1::Command& Pipeline::AddCommand() {
  if (batch_->request.commands().empty()) batch_->request.set_first_sequence(last_sequence_ + 1);
  batch_->last_sequence = ++last_sequence_;
  return *batch_->request.add_commands();
}

absl::Status Pipeline::WriteBatch() {
  if (!releases_.empty()) {
    AddCommand().mutable_release()->mutable_handles()->Assign(releases_.begin(), releases_.end());
    releases_.clear();
  }
  weight_ = 0;
  first_held_back_.reset();
  awaited_release_.reset();
  batch_->request.set_acknowledged(last_response_);
  MutexLock lock(writing_);
  for (; !unconfirmed_.empty() && unconfirmed_.front()->last_sequence <= confirmed_;
       unconfirmed_.pop_front())
    unconfirmed_bytes_ -= unconfirmed_.front()->tensor_bytes;
  const Batch& batch = *unconfirmed_.emplace_back(std::exchange(batch_, std::make_unique<Batch>()));
  unconfirmed_bytes_ += batch.tensor_bytes;
  const std::uint64_t due =
      std::max(batch.last_sequence - std::min(batch.last_sequence, kMaxInFlight),
               unconfirmed_bytes_ > kMaxBytesInFlight ? unconfirmed_.front()->last_sequence : 0);
  const int stream_number = streams_opened_;
  const bool written = stream_ != nullptr && stream_->Write(batch.request);
  lock.unlock();
  if (written && confirmed_ >= due) return absl::OkStatus();
  return ReadUntil(
      [&] { return (written || streams_opened_ > stream_number) && confirmed_ >= due; });
}

absl::Status Pipeline::Send(const Urgency& urgency, Fill fill) {
  const MutexLock lock(sending_);
  // A full batch goes only now, so that it takes along the releases that followed its last op.
  if (weight_ >= kUrgent || batch_->request.commands().size() + releases_.size() >= kBatchCommands)
    TY_RETURN_IF_ERROR(WriteBatch());
  v1::Command& command = AddCommand();
  fill(command);
  batch_->tensor_bytes += std::ssize(command.write().tensor().data());
  weight_ += std::min(urgency.weight, kUrgent);
  if (!first_held_back_) first_held_back_ = urgency.deferred_result;
  awaited_release_ = urgency.replaced;
  return weight_ >= kUrgent && !urgency.deferred_result ? WriteBatch() : absl::OkStatus();
}

void Pipeline::Release(std::uint64_t handle, std::int64_t bytes, std::uint64_t maker) {
  const MutexLock lock(sending_);
  releases_.push_back(handle);
  if (!first_held_back_ || maker < *first_held_back_) weight_ += std::min(bytes, kUrgent);
  if (awaited_release_ == handle) awaited_release_.reset();
  // A loop releases about one array for each command, and so does not come near this many.
  const bool are_many = releases_.size() >= 2 * kBatchCommands;
  // A stream that has ended takes its handles with it.
  if (are_many || (weight_ >= kUrgent && !awaited_release_)) WriteBatch().IgnoreError();
}

absl::StatusOr<v1::Reply> Pipeline::Request(Fill fill) {
  v1::Command command;
  fill(command);
  // An op is asked about unless its attributes are known to be small, so this guards Send as well.
  if (const std::size_t bytes = command.ByteSizeLong(); bytes > kMaxCommandBytes) {
    return InvalidArgument("the request takes %d bytes, and the limit is %d", bytes,
                           kMaxCommandBytes);
  }
  MutexLock lock(sending_);
  AddCommand() = std::move(command);
  const std::uint64_t sequence = last_sequence_;
  TY_RETURN_IF_ERROR(WriteBatch());
  lock.unlock();

  decltype(replies_)::node_type reply;
  TY_RETURN_IF_ERROR(ReadUntil([&] {
    receiving_.AssumeHeld();
    return !(reply = replies_.extract(sequence)).empty();
  }));
  if (reply.mapped().has_error()) return wire::FromWire(reply.mapped().error());
  return std::move(reply.mapped());
}

absl::StatusOr<v1::Reply> Pipeline::RequestChange(Fill fill) {
  TY_RETURN_IF_ERROR(CheckOpen());
  absl::StatusOr<v1::Reply> reply = Request(fill);
  if (reply.ok() || reply.status() != Ended()) return reply;
  return WithKind(absl::UnavailableError(absl::StrCat("the change may or may not have been made: ",
                                                      reply.status().message())),
                  ErrorKind::kOutcomeUnknown);
}

absl::Status Pipeline::Ended() {
  const MutexLock lock(receiving_);
  return ended_;
}

absl::Status Pipeline::Ping() {
  TY_RETURN_IF_ERROR(Ended());
  // The server answers such a question on receipt.
  Request([](v1::Command& command) {
    command.mutable_infer()->set_name("convert");
    command.mutable_infer()->add_operands();
  }).IgnoreError();
  return Ended();
}

absl::Status Pipeline::CheckOpen() { return link_.IsConnected() ? Ended() : Ping(); }

absl::StatusOr<v1::SessionPoint> Pipeline::Flush() {
  const MutexLock lock(sending_);
  if (!batch_->request.commands().empty() || !releases_.empty()) TY_RETURN_IF_ERROR(WriteBatch());
  v1::SessionPoint point;
  point.set_id(session_);
  point.set_after(last_sequence_);
  return point;
}

absl::Status Pipeline::ReadOrReconnect(v1::RunResponse& response) {
  if (stream_ == nullptr && OpenStream(response)) return absl::OkStatus();
  if (stream_->Read(&response)) return absl::OkStatus();
  const MutexLock lock(writing_);
  const absl::Status cause = FromGrpc(std::exchange(stream_, nullptr)->Finish(), *context_);
  // A proxy may let every new stream be answered, and then cut each at the same large batch.
  const bool has_advanced = std::exchange(confirmed_at_last_break_, confirmed_) != confirmed_;
  const bool is_idle = unconfirmed_.empty() || unconfirmed_.back()->last_sequence <= confirmed_;
  if (has_advanced || is_idle) fruitless_cuts_ = 0;
  if (cause.message().starts_with(wire::kCutByProxy) && ++fruitless_cuts_ > kMostFruitlessCuts)
    return absl::InternalError(cause.message());
  return cause.ok() ? absl::InternalError("its stream ended") : cause;
}

absl::Status Pipeline::ReadUntil(absl::FunctionRef<bool()> done) {
  MutexLock lock(receiving_);
  while (!done()) {
    TY_RETURN_IF_ERROR(ended_);
    if (std::exchange(reading_, true)) {
      arrived_.Wait(receiving_);
      continue;
    }
    lock.unlock();
    v1::RunResponse response;
    const absl::Status status = link_.Persist([&] { return ReadOrReconnect(response); });
    lock.lock();
    reading_ = false;
    // Its kind keeps callers from trying again.
    if (!status.ok()) {
      ended_ =
          WithKind(absl::UnavailableError(absl::StrCat("lost the session: ", status.message())),
                   ErrorKind::kShutDown);
    }
    confirmed_ = std::max(confirmed_.load(), response.received());
    last_response_ = std::max(last_response_.load(), response.number());
    for (v1::Reply& reply : *response.mutable_replies())
      replies_[reply.sequence()] = std::move(reply);
    arrived_.NotifyAll();
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::client
