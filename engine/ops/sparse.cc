// Sparse operands are dense tensors of their values and indices, which are checked as they are
// read.

#include <atomic>
#include <numeric>

#include "engine/ops/composer.h"
#include "engine/ops/lines.h"
#include "engine/ops/multiply.h"

namespace tensoryard {
namespace {

absl::Status CheckSparseVector(const TensorType& values, const TensorType& indices) {
  TY_RETURN_IF_ERROR(RequireIntegers("indices", indices));
  if (values.rank() == 1 && values.shape == indices.shape) return absl::OkStatus();
  return InvalidArgument("needs values and indices that are vectors of one length, got %v and %v",
                         values, indices);
}

absl::Status OutOfRange(std::int64_t index, std::int64_t extent) {
  return absl::OutOfRangeError(
      absl::StrFormat("index %d is not within 0 to %d", index, extent - 1));
}

absl::StatusOr<ResultTypes> CsrRule(OperandTypes operands, const Settings& /*settings*/) {
  const TensorType& pointers = operands[2];
  TensorType result = operands[3];
  TY_RETURN_IF_ERROR(CheckSparseVector(operands[0], operands[1]));
  TY_RETURN_IF_ERROR(RequireIntegers("row pointers", pointers));
  if (pointers.rank() != 1 || pointers.shape[0] == 0)
    return InvalidArgument("needs a pointer for each row and one more, got %v", pointers);
  if (result.rank() < 1 || result.rank() > 2)
    return InvalidArgument("multiplies a vector or a matrix, got %v", result);
  result.shape[0] = pointers.shape[0] - 1;
  result.dtype = Promote(operands[0].dtype, result.dtype);
  return ResultTypes{std::move(result)};
}

template <typename T, typename Index>
struct CsrProduct {
  static constexpr std::int64_t kEntriesAhead = 256;
  static constexpr std::int64_t kLinesAhead = 24;

  // False at an index that is out of range.
  bool Row(std::int64_t row) const {
    const Index first = pointers[row];
    const Index end = pointers[row + 1];
    if (first < 0 || first > end || end > entries) return false;
    T* out = result + (row * width);
    if (width == 1) return Dot(first, end, *out);
    std::fill_n(out, width, T{});
    for (std::int64_t k = first; k < end; ++k) {
      if (ColumnAt(k) >= columns) return false;
      PrefetchLineFor(k + kLinesAhead);
      const T factor = values[k];
      const T* __restrict line = x + (ColumnAt(k) * width);
      for (std::int64_t j = 0; j < width; ++j) out[j] = out[j] + (factor * line[j]);
    }
    return true;
  }

  // No processor can guess which line of x comes next.
  void PrefetchLineFor(std::int64_t k) const {
    if (k >= entries || ColumnAt(k) >= columns) return;
    __builtin_prefetch(x + (ColumnAt(k) * width));
  }

  std::uint64_t ColumnAt(std::int64_t k) const {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(indices[k]));
  }

  // Pairwise, down to short runs.
  bool Dot(std::int64_t first, std::int64_t end, T& total) const {
    if (end - first <= 256) return ShortDot(first, end, total);
    const std::int64_t middle = std::midpoint(first, end);
    T left{};
    T right{};
    const bool valid = Dot(first, middle, left) && Dot(middle, end, right);
    total = left + right;
    return valid;
  }

  bool ShortDot(std::int64_t k, std::int64_t end, T& total) const {
    T sums[4] = {};
    const auto add = [&](std::int64_t entry, T& sum) {
      if (ColumnAt(entry) >= columns) return false;
      sum = sum + (values[entry] * x[ColumnAt(entry)]);
      return true;
    };
    for (; k + 4 <= end; k += 4) {
      __builtin_prefetch(values + k + kEntriesAhead);
      __builtin_prefetch(indices + k + kEntriesAhead);
      if (!(add(k, sums[0]) && add(k + 1, sums[1]) && add(k + 2, sums[2]) && add(k + 3, sums[3])))
        return false;
    }
    for (; k < end; ++k) {
      if (!add(k, sums[0])) return false;
    }
    total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return true;
  }

  absl::Status Explain(std::int64_t row) const {
    const Index first = pointers[row];
    const Index end = pointers[row + 1];
    if (first < 0 || first > end || end > entries) {
      return InvalidArgument("row %d runs from entry %d to %d, and there are %d", row, first, end,
                             entries);
    }
    const auto extent = static_cast<std::int64_t>(columns);
    return WithContext(absl::StrFormat("row %d", row),
                       OutOfRange(*std::find_if(indices + first, indices + end,
                                                [&](Index i) { return i < 0 || i >= extent; }),
                                  extent));
  }

  const T* values;
  const Index* indices;
  const Index* pointers;
  std::int64_t entries;
  const T* x;
  std::uint64_t columns;
  std::int64_t width;
  T* result;
};

absl::StatusOr<Tensors> RunCsr(const OpCall& call) {
  const Executor& host = call.executor;
  const TensorType& type = call.result_type();
  const DType dtype = AccumulatorFor(type.dtype);
  const bool is_narrow =
      call.operands[1].dtype() == DType::kInt32 && call.operands[2].dtype() == DType::kInt32;
  const auto as_indices = [&](const Tensor& given) {
    return is_narrow ? host.Dense(given, DType::kInt32) : AsIndices(host, given);
  };
  TY_ASSIGN_OR_RETURN(const Tensor values, host.Dense(call.operands[0], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor indices, as_indices(call.operands[1]));
  TY_ASSIGN_OR_RETURN(const Tensor pointers, as_indices(call.operands[2]));
  TY_ASSIGN_OR_RETURN(const Tensor x, host.Dense(call.operands[3], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor result, host.Allocate({dtype, type.shape}));
  const std::int64_t rows = type.shape[0];
  const std::int64_t width = type.rank() == 1 ? 1 : type.shape[1];
  const auto multiply = [&]<typename T, typename Index>(T, Index) {
    const CsrProduct<T, Index> product = {ElementsOf<T>(values),
                                          ElementsOf<Index>(indices),
                                          ElementsOf<Index>(pointers),
                                          values.element_count(),
                                          ElementsOf<T>(x),
                                          static_cast<std::uint64_t>(x.shape()[0]),
                                          width,
                                          ElementsOf<T>(result)};
    std::atomic<std::int64_t> bad_row = -1;
    const std::int64_t work = (1 + (product.entries / (rows + 1))) * std::min(width, kMiB);
    TY_RETURN_IF_ERROR(ForEachItem(host, rows, work, [&bad_row, product](std::int64_t row) {
      if (!product.Row(row)) bad_row = row;
    }));
    return bad_row < 0 ? absl::OkStatus() : product.Explain(bad_row);
  };
  TY_RETURN_IF_ERROR(VisitAccumulator(dtype, [&](auto element) {
    return is_narrow ? multiply(element, std::int32_t{}) : multiply(element, std::int64_t{});
  }));
  return OneResult(host.Dense(result, type.dtype));
}

// A sparse vector is a matrix of one row.
Terms SparseDot(Composer& c, const Terms& x, const Settings& /*settings*/) {
  c.RequireRank(x[2], 1, 1);
  const Term pointers =
      c("arange", {c.Index(0), c.Index(x[0].extent(0))}, {{"count", std::int64_t{2}}});
  return {c.At(c("csr_matmul", {x[0], x[1], pointers, x[2]}), 0, 0)};
}

absl::StatusOr<ResultTypes> ScatterAddRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(CheckSparseVector(operands[0], operands[1]));
  if (operands[2].rank() != 1) return InvalidArgument("adds to a vector, got %v", operands[2]);
  return ResultTypes{TensorType{Promote(operands[0].dtype, operands[2].dtype), operands[2].shape}};
}

absl::StatusOr<Tensors> RunScatterAdd(const OpCall& call) {
  const DType dtype = AccumulatorFor(call.result_type().dtype);
  TY_ASSIGN_OR_RETURN(const Tensor values, call.executor.Dense(call.operands[0], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor dense, AsIndices(call.executor, call.operands[1]));
  const std::span indices(ElementsOf<std::int64_t>(dense), dense.element_count());
  const std::int64_t extent = call.result_type().shape[0];
  const auto bad =
      std::ranges::find_if(indices, [&](std::int64_t i) { return i < 0 || i >= extent; });
  if (bad != indices.end()) return OutOfRange(*bad, extent);
  const bool needs_nothing_more =
      dtype == call.result_type().dtype && dtype == call.operands[2].dtype();
  TY_ASSIGN_OR_RETURN(const Tensor y, needs_nothing_more
                                          ? call.Writable(call.operands[2])
                                          : call.executor.Copy(call.operands[2], dtype));
  VisitAccumulator(dtype, [&]<typename T>(T) {
    for (std::size_t k = 0; k < indices.size(); ++k)
      ElementsOf<T>(y)[indices[k]] = ElementsOf<T>(y)[indices[k]] + ElementsOf<T>(values)[k];
  });
  return OneResult(call.executor.Dense(y, call.result_type().dtype));
}

Terms SparseAxpy(Composer& c, const Terms& x, const Settings& settings) {
  return {c("scatter_add",
            {c("scal", {x[0]}, {{"alpha", settings.Get<Complex<double>>("alpha")}}), x[1], x[2]})};
}

Terms SparseAsum(Composer& c, const Terms& x, const Settings& /*settings*/) {
  c.Fail(CheckSparseVector(x[0].type, x[1].type));
  // Entries with one index are one element.
  const Terms unique = c.All("unique_all", {x[1]});
  return {
      c("asum", {c("scatter_add", {x[0], unique[2], c.Full(unique[0].shape(), 0, x[0].dtype())})})};
}

double CostOfCsr(OperandTypes operands) {
  return operands[3].rank() == 2 ? 1.0 + static_cast<double>(operands[3].shape[1]) : 2;
}

}  // namespace

std::vector<Op> SparseOps() {
  return {
      {.info = {"csr_matmul",
                "A matrix in compressed sparse rows, times a vector or a matrix.",
                {"values", "indices", "pointers", "x"}},
       .rule = CsrRule,
       .run = RunCsr,
       .cost_per_element = CostOfCsr,
       .runs_on_host = true},
      {.info = {"scatter_add",
                "y, with each value added at its index.",
                {"values", "indices", "y"}},
       .rule = ScatterAddRule,
       .run = RunScatterAdd,
       .runs_on_host = true,
       .consumes = true},
      {.info = {"sparse_dot",
                "The dot product of a sparse vector and y.",
                {"values", "indices", "y"}},
       .compose = SparseDot,
       .uses_host_ops = true},
      {.info = {"sparse_axpy",
                "alpha times a sparse vector, plus y.",
                {"values", "indices", "y"},
                {Defaulted("alpha", Complex<double>{1, 0}, "The factor.")}},
       .compose = SparseAxpy,
       .uses_host_ops = true},
      {.info = {"sparse_asum", "asum of a sparse vector.", {"values", "indices"}},
       .compose = SparseAsum,
       .uses_host_ops = true},
  };
}

}  // namespace tensoryard
