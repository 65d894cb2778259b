#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tensoryard::cpu {

// Helper threads that let one kernel at a time use several cores. A kernel that finds them taken
// does not wait, and runs alone.
class Team {
 public:
  // Whether helpers must stay to the end of a job, or can leave when the cores are wanted.
  enum class Help : std::uint8_t { kBound, kLoose };

  // The right to use as many of the team's threads as this thread's CoreTurn allows. If another
  // token holds the team, this one has only the calling thread.
  class Token {
   public:
    explicit Token(Team& team, bool wanted = true, Help help = Help::kBound);
    Token(const Token&) = delete;
    Token& operator=(const Token&) = delete;
    ~Token();

    int size() const { return size_; }

    // Runs `job(0)` to `job(members - 1)` at the same time. `members` is at most size().
    void RunTogether(int members, absl::FunctionRef<void(int)> job) const {
      team_.Run(members, job, /*needs_everyone=*/true);
    }
    // Like RunTogether, but skips the helpers that have not woken by the time `job(0)` returns.
    void RunWithHelp(int members, absl::FunctionRef<void(int)> job) const {
      team_.Run(members, job, /*needs_everyone=*/false);
    }

   private:
    Team& team_;
    int size_ = 1;
    // Whether this token, and not one around it, marked the thread's turn as bound.
    bool has_bound_turn_ = false;
  };

  // `size` counts the calling thread.
  explicit Team(int size);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return static_cast<int>(helpers_.size()) + 1; }

 private:
  // An int, because that is what a futex waits on.
  enum State : int { kIdle, kPosted, kRunning, kStopping };  // NOLINT(performance-enum-size)

  struct alignas(64) Helper {
    std::atomic<State> state = kIdle;
    std::jthread thread;
  };

  void Run(int members, absl::FunctionRef<void(int)> job, bool needs_everyone);
  void KeepHelpersOffThisCore();
  void Serve(int member);

  std::atomic<bool> taken_ = false;
  const absl::FunctionRef<void(int)>* job_ = nullptr;
  int avoided_core_ = -1;
  std::vector<Helper> helpers_;
};

}  // namespace tensoryard::cpu
