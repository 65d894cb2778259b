// Lanczos iteration with thick restarts (Wu and Simon, 2000), in Ruhe's band form, and with every
// vector made orthogonal to the whole basis.
//
// From one start, Lanczos sees a repeated eigenvalue only once. From two it sees it twice, and a
// value that is found twice may have further copies. So that is when it looks again, from new
// starts. Two starts cost little more than one, since a sparse product takes both vectors in one
// pass.

#include "engine/ops/lanczos.h"

#include <cmath>
#include <limits>

#include "engine/ops/composer.h"
#include "engine/ops/multiply.h"

namespace tensoryard {
namespace {

constexpr std::int64_t kStarts = 2;

// What the basis says of the eigenvalues, from the largest down.
struct RitzPairs {
  // Row i has the weights of the basis's vectors in eigenvector i.
  Term weights;
  Term values;
  std::vector<double> host_values;
  // The norms of G @ v - t * v.
  std::vector<double> residuals;
};

// G times row j of the basis is the sum of couplings[j][i] times row i, once row j is *expanded*.
// The basis is always kStarts rows ahead of those, until it spans the whole space.
class LanczosBasis {
 public:
  using Times = absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)>;

  static absl::StatusOr<LanczosBasis> Create(const Executor& executor,
                                             const LanczosOptions& options) {
    const std::int64_t wanted = options.count + std::max(options.spare, 4 * kStarts);
    const std::int64_t capacity = wanted + kStarts > options.side ? options.side : wanted;
    const std::int64_t height = std::min(capacity + kStarts, options.side);
    TY_ASSIGN_OR_RETURN(Tensor rows, executor.Allocate({options.dtype, {height, options.side}}));
    TY_ASSIGN_OR_RETURN(Tensor couplings, executor.Zeros({options.dtype, {capacity, height}}));
    return LanczosBasis(executor, std::move(rows), std::move(couplings), options.seed);
  }

  // How many rows can be expanded.
  std::int64_t capacity() const { return couplings_.shape()[0]; }
  bool spans_everything() const { return capacity() == rows_.shape()[1]; }

  // Replaces the rows that are not expanded by random ones.
  absl::Status StartAfresh() {
    for (std::int64_t i = expanded_; i < std::min(expanded_ + kStarts, height()); ++i)
      TY_RETURN_IF_ERROR(SetRandomRow(i));
    return absl::OkStatus();
  }

  absl::Status ExpandAll(Times times) {
    for (const std::int64_t kept = expanded_; expanded_ < capacity();) {
      const std::int64_t count = std::min(kStarts, capacity() - expanded_);
      TY_ASSIGN_OR_RETURN(const Tensor columns,
                          times(rows_.Part(0, expanded_, expanded_ + count).Transposed()));
      TY_ASSIGN_OR_RETURN(const Tensor images,
                          executor_.Dense(columns.Transposed(), rows_.dtype()));
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t nearest = expanded_ < kept + kStarts ? 0 : expanded_ - kStarts;
        TY_RETURN_IF_ERROR(ExpandNext(RowOf(images, i), nearest));
      }
    }
    return absl::OkStatus();
  }

  // All rows must be expanded.
  absl::StatusOr<RitzPairs> Pairs() const {
    Composer c(executor_);
    const Term couplings = c.Given(couplings_);
    // The lower triangle, which eigh reads, is that of the projection's conjugate.
    const Terms ascending = c.All("eigh", {c.Slice(couplings, 1, 0, capacity())});
    RitzPairs pairs = {.weights = c("flip", {c.Adjoint(ascending[1])}, {{"axes", IntList{0}}}),
                       .values = c("flip", {ascending[0]})};
    const Term beyond = c("matmul", {pairs.weights, c.Slice(couplings, 1, capacity())});
    TY_ASSIGN_OR_RETURN(pairs.host_values, OnHost(c, pairs.values));
    TY_ASSIGN_OR_RETURN(pairs.residuals, OnHost(c, c.Reduce("vector_norm", beyond, {1})));
    return pairs;
  }

  absl::StatusOr<Tensor> Eigenvectors(const RitzPairs& pairs, std::int64_t count) const {
    Composer c(executor_);
    return c.Stored(
        c("matmul", {c.Slice(pairs.weights, 0, 0, count), c.Given(rows_.Part(0, 0, capacity()))}));
  }

  // Keeps only the first eigenvectors, and the rows that are not expanded.
  absl::Status Restart(const RitzPairs& pairs, std::int64_t count) {
    TY_ASSIGN_OR_RETURN(const Tensor vectors, Eigenvectors(pairs, count));
    TY_RETURN_IF_ERROR(executor_.Assign(rows_.Part(0, 0, count), vectors));
    TY_RETURN_IF_ERROR(executor_.Assign(rows_.Part(0, count, count + kStarts),
                                        rows_.Part(0, capacity(), height())));
    Composer c(executor_);
    TY_ASSIGN_OR_RETURN(const Tensor values, c.Stored(c.Slice(pairs.values, 0, 0, count)));
    TY_ASSIGN_OR_RETURN(couplings_, executor_.Zeros(couplings_.type()));
    expanded_ = count;
    return executor_.Assign(couplings_.View({count}, {height() + 1}), values);
  }

 private:
  LanczosBasis(const Executor& executor, Tensor rows, Tensor couplings, std::uint64_t seed)
      : executor_(executor),
        rows_(std::move(rows)),
        couplings_(std::move(couplings)),
        seed_(seed) {}

  std::int64_t height() const { return rows_.shape()[0]; }

  static Tensor RowOf(const Tensor& matrix, std::int64_t row) {
    return matrix.View({matrix.shape()[1]}, {1}, row * matrix.shape()[1]);
  }

  absl::StatusOr<std::vector<double>> OnHost(Composer& c, const Term& vector) const {
    TY_ASSIGN_OR_RETURN(const Tensor stored, c.Stored(vector));
    TY_ASSIGN_OR_RETURN(const Tensor dense, executor_.Dense(stored, DType::kFloat64));
    TY_ASSIGN_OR_RETURN(const Tensor here, executor_.ToHost(dense));
    const auto* first = reinterpret_cast<const double*>(here.host_data());
    return std::vector(first, first + here.element_count());
  }

  // But for rounding, the row's image lies along the rows from `nearest` on and a new one. With
  // those taken out first, one pass over the whole basis is enough.
  absl::Status ExpandNext(Tensor image, std::int64_t nearest) {
    const std::int64_t next = expanded_ + kStarts;
    const Tensor couplings = RowOf(couplings_, expanded_++);
    TY_RETURN_IF_ERROR(TakeOut(nearest, std::min(next, height()), image, &couplings).status());
    if (next >= height()) return absl::OkStatus();
    TY_ASSIGN_OR_RETURN(const double length, SetRow(next, std::move(image), &couplings));
    if (length == 0) TY_RETURN_IF_ERROR(SetRandomRow(next));
    TY_ASSIGN_OR_RETURN(const Tensor coupling, executor_.Scalar(length, rows_.dtype()));
    return executor_.Assign(couplings.View({}, {}, next), coupling);
  }

  // Takes from `x` its parts along some rows. Gives their sizes, and adds them to any couplings.
  absl::StatusOr<Tensor> TakeOut(std::int64_t first, std::int64_t end, Tensor& x,
                                 const Tensor* couplings) const {
    const Tensor rows = rows_.Part(0, first, end);
    Composer c(executor_);
    TY_ASSIGN_OR_RETURN(const Tensor conjugate, c.Stored(c.Conjugated(c.Given(x))));
    TY_ASSIGN_OR_RETURN(
        Tensor parts, c.Stored(c.Conjugated(c.Given(Gemv(executor_, rows, conjugate, x.dtype())))));
    TY_ASSIGN_OR_RETURN(x, Gemv(executor_, rows.Transposed(), parts, x.dtype(),
                                {.alpha = {-1, 0}, .beta = {1, 0}, .y = &x}));
    if (couplings == nullptr || first == end) return parts;
    const Tensor own = couplings->Part(0, first, end);
    TY_ASSIGN_OR_RETURN(const Tensor sum, executor_.Binary(ScalarFunction::kAdd, own, parts));
    TY_RETURN_IF_ERROR(executor_.Assign(own, sum));
    return parts;
  }

  // Sets a row to the direction of what `x` has beyond the rows before it, and gives that part's
  // length. If it has nothing but rounding, this gives zero and leaves the row.
  absl::StatusOr<double> SetRow(std::int64_t row, Tensor x, const Tensor* couplings) const {
    constexpr int kMostPasses = 3;
    for (int pass = 0; pass < kMostPasses; ++pass) {
      TY_ASSIGN_OR_RETURN(const Tensor parts, TakeOut(0, row, x, couplings));
      TY_ASSIGN_OR_RETURN(const double removed, executor_.Norm(parts));
      TY_ASSIGN_OR_RETURN(const double length, executor_.Norm(x));
      // Below this, the squares in the norm underflow.
      if (!(length > 0x1p-450)) break;
      // A pass that removes most of a vector leaves its own rounding as a large share of the rest.
      if (length < removed) continue;
      Composer c(executor_);
      const Term unit = c("multiply", {c.Given(x), c.Scalar(1 / length, x.dtype())});
      TY_RETURN_IF_ERROR(c.status());
      TY_RETURN_IF_ERROR(unit.value->EvaluateInto(executor_, RowOf(rows_, row)));
      return length;
    }
    return 0.0;
  }

  absl::Status SetRandomRow(std::int64_t row) {
    for (double length = 0; length == 0;) {
      Composer c(executor_);
      seed_ += 0x9e3779b97f4a7c15;
      const Term drawn = c("random_normal", {c.Index(static_cast<std::int64_t>(seed_))},
                           {{"shape", IntList{rows_.shape()[1]}}});
      TY_ASSIGN_OR_RETURN(Tensor x, c.Stored(c.Convert(drawn, rows_.dtype())));
      TY_ASSIGN_OR_RETURN(length, SetRow(row, std::move(x), nullptr));
    }
    return absl::OkStatus();
  }

  Executor executor_;
  Tensor rows_;
  Tensor couplings_;
  std::uint64_t seed_;
  std::int64_t expanded_ = 0;
};

// No product is exact enough to show a smaller difference or residual.
double RoundingOf(const RitzPairs& pairs) {
  return std::numeric_limits<double>::epsilon() * pairs.host_values[0];
}

double LargestResidual(const RitzPairs& pairs, std::int64_t count) {
  const double rounding = RoundingOf(pairs);
  double largest = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    if (pairs.residuals[i] > rounding)
      largest = std::max(largest, pairs.residuals[i] / std::max(pairs.host_values[i], rounding));
  }
  return largest;
}

// Whether a further copy of some value would change the first `count`. `earlier` has those values
// from before the last search for copies, if there was one.
bool MayLackCopies(const RitzPairs& pairs, const LanczosOptions& options,
                   std::span<const double> earlier) {
  const std::span<const double> values = std::span(pairs.host_values).first(options.count);
  const auto are_equal = [&](double a, double b) {
    return std::abs(a - b) <= 100 * ((options.tolerance * std::abs(a)) + RoundingOf(pairs));
  };
  if (std::ranges::equal(values, earlier, are_equal)) return false;
  const auto twice = std::ranges::adjacent_find(values, are_equal);
  return twice != values.end() && !are_equal(*twice, values.back());
}

}  // namespace

absl::StatusOr<LeadingEigenvectors> Lanczos(
    const Executor& executor, const LanczosOptions& options,
    absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> times) {
  TY_ASSIGN_OR_RETURN(LanczosBasis basis, LanczosBasis::Create(executor, options));
  TY_RETURN_IF_ERROR(basis.StartAfresh());
  std::vector<double> earlier;
  for (std::int64_t restarts = 0;; ++restarts) {
    TY_RETURN_IF_ERROR(basis.ExpandAll(times));
    TY_ASSIGN_OR_RETURN(const RitzPairs pairs, basis.Pairs());
    // A search for copies lasts until one more pair has converged, which is the best that it found.
    const std::int64_t wanted = options.count + (earlier.empty() ? 0 : 1);
    const bool has_converged = LargestResidual(pairs, wanted) <= options.tolerance;
    if (basis.spans_everything() || restarts == options.most_restarts ||
        (has_converged && !MayLackCopies(pairs, options, earlier))) {
      TY_ASSIGN_OR_RETURN(Tensor vectors, basis.Eigenvectors(pairs, options.count));
      return LeadingEigenvectors{std::move(vectors), LargestResidual(pairs, options.count)};
    }
    if (has_converged) {
      earlier.assign(pairs.host_values.begin(), pairs.host_values.begin() + options.count);
      TY_RETURN_IF_ERROR(basis.Restart(pairs, options.count));
      TY_RETURN_IF_ERROR(basis.StartAfresh());
    } else {
      const std::int64_t spare = basis.capacity() - options.count;
      TY_RETURN_IF_ERROR(basis.Restart(pairs, options.count + (spare / 3)));
    }
  }
}

}  // namespace tensoryard
