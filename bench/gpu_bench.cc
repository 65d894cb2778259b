// Usage: gpu_bench [ADDRESS SHRINK]. The GPU's speed through a daemon, by default one of its own.
// SHRINK divides every extent, to try the program where there is no real GPU. gpu_peers.py adds the
// peers to these rows.

#include <random>
#include <thread>

#include "bench/measure.h"
#include "client/local_server.h"
#include "client/ops.h"

namespace tensoryard::bench {
namespace {

using client::Array;
using client::Session;
using Work = std::function<void()>;

class GpuBench {
 public:
  GpuBench(std::string address, std::int64_t shrink)
      : address_(std::move(address)), shrink_(shrink) {}

  void MemoryBound() {
    const std::int64_t side = 16384 / shrink_;
    const Array a = Random({side, side}, DType::kFloat32);
    const Array flat = Reshaped(a, {-1});
    const Array other = Must(client::Concat(std::array{flat}));
    const Array x = Random({side}, DType::kFloat32);
    const Array halves = Random({side, 2 * side}, DType::kFloat16);
    const Array long_x = Random({2 * side}, DType::kFloat16);
    const std::vector parts(8, Random({side, side / 8}, DType::kFloat32));
    std::vector<Array> copies(parts.size(), a);
    for (std::size_t i = 0; i < parts.size(); ++i) copies[i] = Must(client::Concat({&parts[i], 1}));

    // `share` is what it reads and writes, as a share of what a copy of `a` does.
    const auto against_copy = [&](std::string_view name, double share, const Work& work) {
      const Work copy = [&] { Must(client::Concat({&flat, 1})); };
      const std::vector<double> seconds =
          Interleaved(7, {Queued(kCalls, work), Queued(kCalls, copy)});
      Report(name, seconds[0] / kCalls, "copy bandwidth", share * seconds[1] / kCalls, 0.85);
    };
    against_copy("dot", 1, [&] { Must(client::Dot(flat, other)); });
    against_copy("gemv", 0.5, [&] { Must(client::Gemv(a, x)); });
    against_copy("gemv, float16", 0.5, [&] { Must(client::Gemv(halves, long_x)); });
    against_copy("concat", 1, [&] { Must(client::Concat(copies, 1)); });
    against_copy("to float16", 0.75, [&] { Must(client::Convert(a, DType::kFloat16)); });
  }

  void ComputeBound() {
    const auto alone = [&](std::string_view name, int calls, const Work& work) {
      Report(name, Interleaved(3, {Queued(calls, work)})[0] / calls, "", 0, 0);
    };
    for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
      const Array a = Random({8192 / shrink_, 8192 / shrink_}, dtype);
      alone(absl::StrFormat("matmul, %v", dtype), kCalls, [&] { Must(client::Matmul(a, a)); });
    }
    const Array square = Random({4096 / shrink_, 4096 / shrink_}, DType::kFloat32);
    alone("svd, square", 1, [&] { Must(client::Svd(square)); });
    const Array tall = Random({1'000'000 / shrink_, 128 / shrink_}, DType::kFloat32);
    alone("svd, tall", 1, [&] { Must(client::Svd(tall)); });
  }

  void EightSessions() {
    const auto chain = [&] {
      const Session session = Must(Session::Connect(address_));
      const std::vector<float> ones(1024, 1);
      const Array x = Must(session.Put(std::span(ones), {1024}));
      Array sum = x;
      for (std::int64_t i = 0; i < 20'000 / shrink_; ++i) sum = Must(client::Add(sum, x));
      Must(session.Sync());
    };
    const auto together = [&] {
      std::array<std::jthread, 8> threads;
      for (std::jthread& thread : threads) thread = std::jthread(chain);
    };
    const std::vector<double> seconds = Interleaved(3, {together, chain});
    Report("eight sessions", seconds[0], "one, eight times", 8 * seconds[1], 3);
  }

  void OneMatrixForEightSessions() {
    const std::int64_t side = 16384 / shrink_;
    Must(session_.Store("shared", Random({side, side}, DType::kFloat32)));
    std::vector<Session> sessions;
    sessions.reserve(8);
    for (int i = 0; i < 8; ++i) sessions.push_back(Must(Session::Connect(address_)));
    const auto ask = [&](const Session& session) {
      const std::vector<float> ones(side, 1);
      const Array a = Must(session.Load("shared"));
      const Array x = Must(session.Put(std::span(ones), {side}));
      for (int i = 0; i < kCalls; ++i) {
        Must(client::Gemv(a, x));
        Must(session.Sync());
      }
    };
    const auto together = [&] {
      std::array<std::jthread, 8> threads;
      for (std::size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(ask, sessions[i]);
    };
    const std::vector<double> seconds = Interleaved(3, {together, [&] { ask(sessions[0]); }});
    Report("eight sessions, one matrix", seconds[0], "one, eight times", 8 * seconds[1], 3);
    Must(session_.Delete("shared"));
  }

 private:
  // Enough that the wait for the daemon is lost among them.
  static constexpr int kCalls = 20;

  Work Queued(int calls, const Work& work) const {
    return [=, this] {
      for (int i = 0; i < calls; ++i) work();
      Must(session_.Sync());
    };
  }

  static Array Reshaped(const Array& a, const IntList& shape) {
    return Must(client::Call("reshape", {&a, 1}, {{"shape", shape}}))[0].array;
  }

  Array Random(const Shape& shape, DType dtype) {
    std::vector<std::int8_t> values(ElementCount(shape));
    for (std::int8_t& value : values) value = static_cast<std::int8_t>(random_() >> 8);
    return Must(client::Convert(Must(session_.Put(std::span(values), shape)), dtype));
  }

  const std::string address_;
  const std::int64_t shrink_;
  const Session session_ = Must(Session::Connect(address_));
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed): runs must be comparable.
};

}  // namespace
}  // namespace tensoryard::bench

int main(int argc, char** argv) {
  using tensoryard::client::LocalServer;
  const bool given = argc == 3;
  const auto server =
      given ? nullptr : tensoryard::bench::Must(LocalServer::Start({"--device=cuda:0"}));
  tensoryard::bench::GpuBench bench(given ? argv[1] : server->address(),
                                    given ? std::stoi(argv[2]) : 1);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  bench.MemoryBound();
  bench.ComputeBound();
  bench.EightSessions();
  bench.OneMatrixForEightSessions();
}
