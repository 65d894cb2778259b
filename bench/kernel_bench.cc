// Ops in the engine, without the wire, against the limits of the machine.

#include <cstring>
#include <random>
#include <thread>

#include "bench/measure.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_device.h"
#include "engine/cpu/host_limits.h"
#include "engine/cpu/lapack.h"
#include "engine/ops/registry.h"

namespace tensoryard::bench {
namespace {

constexpr int kRounds = 11;
constexpr std::int64_t kSide = 8192;
constexpr std::int64_t kCount = kSide * kSide;
constexpr std::int64_t kBytes = 4 * kCount;

class KernelBench {
 public:
  void MemoryBound() {
    const Tensor a = Random<float>(DType::kFloat32, {kSide, kSide});
    const Tensor x = Random<float>(DType::kFloat32, {kSide});
    const Tensor half = a.Reshaped({kCount}).View({kCount / 2}, {1});
    const Tensor other_half = half.View({kCount / 2}, {1}, kCount / 2);
    std::vector<Tensor> parts;
    parts.reserve(8);
    for (std::int64_t i = 0; i < 8; ++i)
      parts.push_back(a.View({kSide, kSide / 8}, {kSide / 8, 1}, i * kCount / 8));

    AgainstBandwidth("dot, float32, 256 MiB", a, kBytes, "dot", {half, other_half});
    AgainstBandwidth("gemv, float32, 256 MiB", a, kBytes, "gemv", {a, x});
    AgainstBandwidth("gemv, transposed, 256 MiB", a, kBytes, "gemv", {a, x}, {{"trans", true}});
    AgainstBandwidth("float32 to float16, 256 MiB", a, kBytes * 3 / 2, "convert", {a},
                     {{"dtype", std::string("float16")}});
    AgainstBandwidth("concat of 8 along axis 1, 256 MiB", a, 2 * kBytes, "concat", parts,
                     {{"axis", std::int64_t{1}}});
  }

  void SvdAgainstLapack(lapack_int m, lapack_int n, int rounds) {
    const Tensor a = Random<double>(DType::kFloat64, {m, n});
    const Tensor column_major = Must(executor_.Copy(a.Transposed(), DType::kFloat64));
    const auto* source = reinterpret_cast<const double*>(column_major.host_data());
    std::vector<double> copy(a.element_count());
    std::vector<double> u(copy.size());
    std::vector<double> vt(n * n);
    std::vector<double> s(n);
    cpu::Team team(cores_);
    const auto direct = [&] {
      const cpu::Team::Token token(team);
      const cpu::BlasThreads threads(token);
      std::copy_n(source, copy.size(), copy.begin());
      if (LAPACKE_dgesdd(LAPACK_COL_MAJOR, 'S', m, n, copy.data(), m, s.data(), u.data(), m,
                         vt.data(), n) != 0) {
        Must(absl::InternalError("dgesdd failed"));
      }
    };
    const std::vector<double> seconds = Interleaved(rounds, {[&] { Run("svd", {a}, {}); }, direct});
    Report(absl::StrFormat("svd, float64, %d x %d", m, n), seconds[0], "LAPACK dgesdd", seconds[1],
           1 / 1.1);
  }

 private:
  template <typename T>
  Tensor Random(DType dtype, Shape shape) {
    Tensor tensor = Must(executor_.Allocate({.dtype = dtype, .shape = std::move(shape)}));
    std::uniform_real_distribution<T> uniform(-1, 1);
    std::generate_n(reinterpret_cast<T*>(tensor.host_data()), tensor.element_count(),
                    [&] { return uniform(random_); });
    return tensor;
  }

  void Run(std::string_view name, const std::vector<Tensor>& operands,
           const Attributes& attributes) {
    const BoundOp op = Must(BoundOp::Create(name, attributes, operands.size()));
    std::vector<TensorType> types(operands.size());
    std::ranges::transform(operands, types.begin(), &Tensor::type);
    Must(op.Run(streams_, operands, Must(op.Rule(types))));
  }

  // Calls `task(first, length)` for an equal share of kBytes on every core.
  void OnAllCores(const std::function<void(std::int64_t, std::int64_t)>& task) const {
    const std::int64_t share = kBytes / cores_;
    std::vector<std::jthread> others;
    for (int i = 1; i < cores_; ++i) others.emplace_back(task, i * share, share);
    task(0, share);
  }

  // The bandwidth is the better of a plain read and a plain copy, by the C library.
  void AgainstBandwidth(std::string_view work, const Tensor& data, std::int64_t bytes_moved,
                        std::string_view name, const std::vector<Tensor>& operands,
                        const Attributes& attributes = {}) {
    const Tensor target = Must(executor_.Allocate(data.type()));
    const auto copy = [&] {
      OnAllCores([&](auto first, auto length) {
        std::memcpy(target.host_data() + first, data.host_data() + first, length);
      });
    };
    const Tensor zeros = Must(executor_.Zeros(data.type()));
    const auto read = [&] {
      OnAllCores([&](auto first, auto length) {
        if (std::memchr(zeros.host_data() + first, 1, length) != nullptr) std::abort();
      });
    };
    const std::vector<double> seconds =
        Interleaved(kRounds, {[&] { Run(name, operands, attributes); }, read, copy});
    const double bandwidth = kBytes / std::min(seconds[1], seconds[2] / 2);
    Report(work, seconds[0], absl::StrFormat("memory at %.0f GB/s", bandwidth / 1e9),
           static_cast<double>(bytes_moved) / bandwidth, 0.7);
  }

  Account account_{"bench"};
  const int cores_ = cpu::DetectHostLimits().cores;
  const std::unique_ptr<Device> host_ = Must(cpu::OpenCpuDevice(cores_, 4 * kGiB));
  Streams streams_{Must(host_->LeaseStream(account_)), nullptr};
  const Executor executor_ = Must(Executor::Create(streams_, Placement::kHost));
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): runs must be comparable.
};

}  // namespace
}  // namespace tensoryard::bench

int main() {
  tensoryard::bench::KernelBench bench;
  bench.MemoryBound();
  bench.SvdAgainstLapack(1024, 1024, /*rounds=*/7);
  bench.SvdAgainstLapack(1797, 64, /*rounds=*/101);
}
