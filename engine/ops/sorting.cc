#include <vector>

#include "engine/ops/composer.h"
#include "engine/ops/lines.h"
#include "engine/ops/ordering.h"
#include "hwy/contrib/sort/vqsort.h"

namespace tensoryard {
namespace {

constexpr hwy::SortAscending kAscending;

// On several cores: it is split about its medians, and the parts are sorted apart.
template <typename T>
absl::Status SortLong(Stream& host, std::span<T> values) {
  constexpr std::size_t kLongestPart = 4 * kMiB;
  constexpr std::size_t kShortestSplit = 128 * kKiB;
  std::vector<std::span<T>> parts = {values};
  while (parts[0].size() > (parts.size() == 1 ? kShortestSplit : kLongestPart)) {
    std::vector<std::span<T>> halves(2 * parts.size());
    TY_RETURN_IF_ERROR(host.ForEach(std::ssize(parts), [&](std::int64_t i) {
      const std::size_t half = parts[i].size() / 2;
      hwy::VQSelect(parts[i].data(), parts[i].size(), half, kAscending);
      halves[2 * i] = parts[i].first(half);
      halves[(2 * i) + 1] = parts[i].subspan(half);
    }));
    parts = std::move(halves);
  }
  return host.ForEach(std::ssize(parts), [&](std::int64_t i) {
    hwy::VQSort(parts[i].data(), parts[i].size(), kAscending);
  });
}

// Calls `sort(line, sorter)` for each line. A sorter takes a span, and may use several cores.
template <typename Sort>
absl::Status SortLines(const Executor& host, const Lines& lines, Sort sort) {
  absl::Status status;
  if (lines.count == 1) {
    sort(0, [&](auto values) { status = SortLong(host.stream(), values); });
    return status;
  }
  return ForEachItem(host, lines.count, 8 * lines.length, [&](std::int64_t i) {
    sort(i, [](auto values) { hwy::VQSort(values.data(), values.size(), kAscending); });
  });
}

absl::StatusOr<ResultTypes> SortRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(RequireOrdered(operands[0].dtype));
  TY_RETURN_IF_ERROR(AxisOf(settings, operands[0].rank()).status());
  return ResultTypes{operands[0]};
}

absl::StatusOr<Lines> OrderedLines(const OpCall& call, bool to_change = false) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(call.settings, x.rank()));
  return Lines::Of(call.executor, x, axis, OrderedDType(x.dtype()), to_change);
}

absl::StatusOr<Tensors> RunSort(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Lines lines, OrderedLines(call, /*to_change=*/true));
  const bool descending = call.settings.Get<bool>("descending");
  TY_RETURN_IF_ERROR(VisitOrdered(lines.tensor.dtype(), [&]<typename T>(T) {
    return SortLines(call.executor, lines, [&](std::int64_t i, auto sorter) {
      const std::span line(lines.line<T>(i), lines.length);
      // Vector minima do not tell the zeros apart, so their signs are counted and put back.
      std::int64_t odd = 0;
      if constexpr (std::is_floating_point_v<T>) {
        constexpr auto kNegativeZero = std::bit_cast<BitsOf<T>>(T{-0.0});
        for (const T value : line)
          odd += value != value || std::bit_cast<BitsOf<T>>(value) == kNegativeZero ? 1 : 0;
      }
      const auto nans = odd == 0 ? line.end()
                                 : std::partition(line.begin(), line.end(),
                                                  [](T value) { return value == value; });
      sorter(std::span(line.begin(), nans));
      if (odd > 0) {
        const auto [first, end] = std::equal_range(line.begin(), nans, T{0});
        std::fill(std::fill_n(first, odd - (line.end() - nans), -T{0}), end, T{0});
      }
      if (descending) std::ranges::reverse(line);
    });
  }));
  const DType dtype = call.result_type().dtype;
  return OneResult(dtype == lines.tensor.dtype() ? lines.Restored()
                                                 : call.executor.Copy(lines.Restored(), dtype));
}

absl::StatusOr<ResultTypes> ArgsortRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(SortRule(operands, settings).status());
  TensorType type = {DType::kInt64, operands[0].shape};
  std::int64_t& length = type.shape[*AxisOf(settings, type.rank())];
  const auto* count = settings.Find<std::int64_t>("count");
  if (count != nullptr && (*count < 0 || *count > length))
    return InvalidArgument("cannot take the first %d of %d", *count, length);
  if (count != nullptr) length = *count;
  return ResultTypes{std::move(type)};
}

// The first few of a long line, with one comparison for most of its values.
template <typename T>
void FirstFew(const T* line, std::int64_t length, BitsOf<T> flip, std::span<std::int64_t> to) {
  std::vector<std::pair<BitsOf<T>, std::int64_t>> heap;
  heap.reserve(to.size());
  for (std::int64_t i = 0; i < std::ssize(to); ++i) heap.emplace_back(KeyOf(line[i]) ^ flip, i);
  std::ranges::make_heap(heap);
  for (std::int64_t i = std::ssize(to); i < length; ++i) {
    const BitsOf<T> key = KeyOf(line[i]) ^ flip;
    if (key >= heap[0].first) continue;
    std::ranges::pop_heap(heap);
    heap.back() = {key, i};
    std::ranges::push_heap(heap);
  }
  std::ranges::sort_heap(heap);
  std::ranges::transform(heap, to.begin(), [](auto entry) { return entry.second; });
}

// Sorts each key with its index below it, which keeps equal values in order.
template <typename T, typename Entry>
absl::Status ArgsortAs(const Executor& host, const Lines& lines, BitsOf<T> flip, const Lines& out) {
  TY_ASSIGN_OR_RETURN(
      const Lines entries,
      lines.Like(host, sizeof(Entry) == 8 ? DType::kUint64 : DType::kComplex128, lines.length));
  return SortLines(host, lines, [&](std::int64_t line, auto sorter) {
    const std::span keyed(entries.line<Entry>(line), lines.length);
    const T* values = lines.line<T>(line);
    auto* indices = out.line<std::int64_t>(line);
    for (std::uint64_t i = 0; i < keyed.size(); ++i) {
      const std::uint64_t key = KeyOf(values[i]) ^ flip;
      if constexpr (sizeof(Entry) == 8) {
        keyed[i] = (key << 32) | i;
      } else {
        keyed[i] = {.lo = i, .hi = key};
      }
    }
    sorter(keyed);
    for (std::int64_t i = 0; i < out.length; ++i) {
      if constexpr (sizeof(Entry) == 8) {
        indices[i] = static_cast<std::uint32_t>(keyed[i]);
      } else {
        indices[i] = static_cast<std::int64_t>(keyed[i].lo);
      }
    }
  });
}

absl::StatusOr<Tensors> RunArgsort(const OpCall& call) {
  const Executor& host = call.executor;
  TY_ASSIGN_OR_RETURN(const Lines lines, OrderedLines(call));
  TY_ASSIGN_OR_RETURN(const Lines out,
                      lines.Like(host, DType::kInt64, call.result_type().shape[lines.axis]));
  TY_RETURN_IF_ERROR(VisitOrdered(lines.tensor.dtype(), [&]<typename T>(T) {
    const BitsOf<T> flip = call.settings.Get<bool>("descending") ? ~BitsOf<T>{0} : 0;
    if (out.length <= std::clamp<std::int64_t>(lines.length / 64, 1, 4096)) {
      return ForEachItem(host, out.count, lines.length, [&](std::int64_t i) {
        FirstFew(lines.line<T>(i), lines.length, flip,
                 std::span(out.line<std::int64_t>(i), out.length));
      });
    }
    if (sizeof(T) == 4 && lines.length <= 4 * kGiB)
      return ArgsortAs<T, std::uint64_t>(host, lines, flip, out);
    return ArgsortAs<T, hwy::uint128_t>(host, lines, flip, out);
  }));
  return Tensors{out.Restored()};
}

Terms TopK(Composer& c, const Terms& x, const Settings& settings) {
  const Attributes::value_type axis = {"axis", settings.Get<std::int64_t>("axis")};
  const Term indices = c("argsort", x,
                         {axis,
                          {"descending", settings.Get<bool>("largest")},
                          {"count", settings.Get<std::int64_t>("k")}});
  return {c("take_along_axis", {x[0], indices}, {axis}), indices};
}

double CostOfSorting(OperandTypes /*operands*/) { return 8; }

}  // namespace

std::vector<Op> SortingOps() {
  const AttributeSpec descending = Defaulted("descending", false, "The largest first.");
  return {
      {.info = {"sort",
                "The values in order, with NaN as the largest.",
                {"x"},
                {AxisAttribute(-1), descending}},
       .rule = SortRule,
       .run = RunSort,
       .cost_per_element = CostOfSorting,
       .runs_on_host = true},
      {.info = {"argsort",
                "The indices that sort x. Equal values keep their order.",
                {"x"},
                {AxisAttribute(-1), descending,
                 Optional("count", AttributeType::kInt, "Only the first so many.")}},
       .rule = ArgsortRule,
       .run = RunArgsort,
       .cost_per_element = CostOfSorting,
       .runs_on_host = true},
      {.info = {"top_k",
                "The k largest values, in order, and their indices. Ties go to the lowest.",
                {"x"},
                {Required("k", AttributeType::kInt, "How many."), AxisAttribute(-1),
                 Defaulted("largest", true, "Or the smallest.")}},
       .compose = TopK,
       .results = {"values", "indices"},
       .uses_host_ops = true},
  };
}

}  // namespace tensoryard
