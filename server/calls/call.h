#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "engine/core/mutex.h"
#include "engine/core/status.h"
#include "server/state.h"
#include "wire/conversions.h"
#include "wire/transport.h"

namespace tensoryard::server {

inline grpc::Status ToGrpc(const absl::Status& status, grpc::CallbackServerContext& context) {
  if (const std::string_view kind = wire::KindName(status); !kind.empty()) {
    context.AddTrailingMetadata(wire::kErrorKindTrailer, std::string(kind));
  }
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

// Returns a reactor that ends a call of any kind with `error` before it has begun.
template <typename Reactor>
Reactor* Refusal(const absl::Status& error, grpc::CallbackServerContext& context) {
  class Refusing final : public Reactor {
    void OnDone() override { delete this; }
  };
  auto* reactor = new Refusing;
  reactor->Finish(ToGrpc(error, context));
  return reactor;
}

// An RPC on one of gRPC's reactors. It keeps gRPC's rules so that subclasses need not: all
// their code runs on one strand, none of it runs after the call has ended, an error from any of it
// ends the call, and Finish comes exactly once, with no write pending.
template <typename Reactor>
class Call : public Reactor,
             public LiveCalls::Call,
             public std::enable_shared_from_this<Call<Reactor>> {
 public:
  Call(Caller caller, grpc::CallbackServerContext& context)
      : caller_(std::move(caller)), context_(context) {}

  // The call owns itself until gRPC is done with it.
  static Reactor* Launch(const std::shared_ptr<Call>& call) {
    call->self_ = call;
    call->state().shared.calls.Add(call);
    call->EndIfRevoked();
    call->Enter([&self = *call] { return self.Begin(); });
    return call.get();
  }

 protected:
  virtual absl::Status Begin() = 0;
  // Undoes whatever the call must undo when it ends early.
  virtual void OnError(const absl::Status& /*error*/) {}

  const Caller& caller() const { return caller_; }
  State& state() const { return caller_.state; }
  // After Join.
  const std::shared_ptr<ClientSession>& session() const { return session_; }

  // Runs `step` on the strand.
  template <typename Step>
  void Enter(Step step) {
    const auto self = this->shared_from_this();
    strand_.Run([this, step = std::move(step)]() mutable {
      if (outcome_) return;
      if (const absl::Status status = step(); !status.ok()) End(status);
    });
  }

  // Wraps `step` as a callback for other threads, which does not keep the call alive.
  template <typename Step>
  auto Resume(Step step) {
    return [weak = this->weak_from_this(), step = std::move(step)](auto... arguments) {
      if (const auto self = weak.lock()) {
        self->Enter([step, ... arguments = std::move(arguments)]() mutable {
          return step(std::move(arguments)...);
        });
      }
    };
  }

  // Takes the session that `point` names, or a private one, and runs `step` once the command that
  // `point` names has arrived.
  template <typename Step>
  absl::Status Join(const v1::SessionPoint& point, Step step) {
    TY_ASSIGN_OR_RETURN(session_, point.id().empty() ? state().sessions.OpenPrivate()
                                                     : state().sessions.Hold(point.id()));
    if (point.id().empty() || point.after() == 0) return step();
    AwaitClient();
    waiter_ = std::make_shared<Sequence::Waiter>(point.after(), Resume([this, step] {
                                                   StopAwaitingClient();
                                                   TY_RETURN_IF_ERROR(session_->closed());
                                                   return step();
                                                 }));
    session_->sequence().Await(waiter_);
    return absl::OkStatus();
  }

  // The stall timeout runs between these two calls.
  void AwaitClient() { awaiting_since_ = Clock::now(); }
  void StopAwaitingClient() { awaiting_since_ = Clock::time_point::max(); }

  bool writing() const { return writing_; }

  template <typename Message>
  void Write(const Message& message) {
    writing_ = true;
    AwaitClient();
    this->StartWrite(&message);
  }

  // A subclass calls this from OnWriteDone. It runs `step` if the write succeeded.
  template <typename Step>
  void AfterWrite(bool ok, Step step) {
    const auto self = this->shared_from_this();
    strand_.Run([this, ok, step] {
      writing_ = false;
      StopAwaitingClient();
      if (outcome_) return this->Finish(ToGrpc(*outcome_, context_));
      if (const absl::Status status = ok ? step() : Gone(); !status.ok()) End(status);
    });
  }

  // Writes the last message and ends the call. That saves a round of the event loop, and a packet,
  // over Write and End.
  template <typename Message>
  void WriteLast(const Message& message) {
    outcome_ = absl::OkStatus();
    AwaitClient();
    this->StartWriteAndFinish(&message, grpc::WriteOptions(), grpc::Status::OK);
  }

  void End(const absl::Status& status) {
    if (outcome_) return;
    outcome_ = status;
    // A plain cancellation is the client's own doing: it has gone, or has closed its session.
    const bool is_withdrawn = absl::IsCancelled(status) && KindOf(status) == ErrorKind::kNone;
    if (!status.ok() && !is_withdrawn) caller_.NoteFailure(status);
    if (!status.ok()) OnError(status);
    if (!writing_) this->Finish(ToGrpc(status, context_));
  }

  // A read also fails when the call is cancelled, which is not the same as the client finishing.
  absl::Status CheckNotCancelled() const {
    return context_.IsCancelled() ? Gone() : absl::OkStatus();
  }

 private:
  static absl::Status Gone() { return absl::CancelledError("the call was cancelled"); }

  void OnCancel() override { Enter(Gone); }

  void OnDone() override {
    {
      const RecursiveLock lock(context_mutex_);
      done_ = true;
    }
    // Whoever is on the strand holds a reference of their own.
    self_.reset();
  }

  void Abort(const absl::Status& reason) override {
    Enter([reason] { return reason; });
  }

  void EndIfRevoked() override {
    if (caller_.grant->is_revoked) Abort(Grant::Revocation());
  }

  void EndIfStalledSince(Clock::time_point cutoff) override {
    if (awaiting_since_.load() >= cutoff) return;
    if (stalled_) {
      // The status is stuck behind data that the client is not reading.
      const RecursiveLock lock(context_mutex_);
      if (!done_) context_.TryCancel();
    }
    stalled_ = true;
    Enter([this] {
      return absl::DeadlineExceededError(
          absl::StrFormat("the call stalled: the client did nothing for %g s",
                          std::chrono::duration<double>(state().shared.stall_timeout).count()));
    });
  }

  const Caller caller_;
  grpc::CallbackServerContext& context_;
  std::shared_ptr<Call> self_;
  Strand strand_;
  std::optional<absl::Status> outcome_;
  bool writing_ = false;
  std::shared_ptr<ClientSession> session_;
  std::shared_ptr<Sequence::Waiter> waiter_;

  std::atomic<Clock::time_point> awaiting_since_ = Clock::time_point::max();
  bool stalled_ = false;  // Only EndIfStalledSince touches this.
  // This is recursive, in case cancelling runs OnDone on the same thread.
  RecursiveMutex context_mutex_;
  bool done_ ABSL_GUARDED_BY(context_mutex_) = false;
};

}  // namespace tensoryard::server
