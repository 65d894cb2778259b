// Sorting and partitioning, on Highway's vectorized quicksort.

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "engine/backend/device.h"
#include "engine/backend/ordering.h"
#include "engine/backend/reducers.h"
#include "engine/backend/scalar_math.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/pivoting.h"
#include "engine/cpu/sorted_lines.h"
#include "hwy/contrib/sort/vqsort.h"

namespace tensoryard::cpu {
namespace {

constexpr hwy::SortAscending kAscending;

// Moves the values for which `goes_first` holds to the front, unless the stream is cancelled.
template <typename T, typename Predicate>
std::size_t PartitionStoppably(const Stream& stream, std::span<T> values, Predicate goes_first) {
  constexpr std::size_t kStep = kMiB;
  std::size_t front = 0;
  for (std::size_t first = 0; first < values.size() && !stream.cancelled(); first += kStep) {
    for (std::size_t i = first, end = std::min(first + kStep, values.size()); i < end; ++i) {
      const T value = std::exchange(values[i], values[front]);
      values[front] = value;
      front += goes_first(value) ? 1 : 0;
    }
  }
  return front;
}

// Gives how many values it has moved to the front: those less than the pivot, and perhaps its
// equals.
template <typename T>
absl::StatusOr<std::int64_t> PartAround(CpuStream& stream, std::span<T> values, T pivot,
                                        bool takes_equals) {
  return MoveLesserFirst(stream,
                         {DTypeOf<T>(), std::ssize(values), values.data(), &pivot, takes_equals});
}

// Two parts of some values that can be ordered apart. What lies between them is in its place.
template <typename T>
using Sides = std::array<std::span<T>, 2>;

// The first side gets roughly this share of the values, which is from 0.03 to 0.97.
template <typename T>
absl::StatusOr<Sides<T>> SplitBySample(CpuStream& stream, std::span<T> values, double share) {
  // The samples are drawn at random, so that no input is slow every time.
  thread_local std::minstd_rand random(std::random_device{}());
  constexpr std::int64_t kMostSamples = 1024;
  std::array<T, kMostSamples> room;
  const std::span samples(room.data(), Threshold(kMostSamples, 64));
  for (T& sample : samples)
    sample = values[std::uniform_int_distribution<std::size_t>(0, values.size() - 1)(random)];
  hwy::VQSort(samples.data(), samples.size(), kAscending);
  const auto rank = static_cast<std::size_t>(share * static_cast<double>(samples.size()));
  const T pivot = samples[rank];
  TY_ASSIGN_OR_RETURN(const std::int64_t less, PartAround(stream, values, pivot, false));
  const std::span<T> rest = values.subspan(less);
  if (pivot < samples[rank + 1]) return Sides<T>{values.first(less), rest};
  TY_ASSIGN_OR_RETURN(const std::int64_t equal, PartAround(stream, rest, pivot, true));
  return Sides<T>{values.first(less), rest.subspan(equal)};
}

template <typename T>
absl::StatusOr<Sides<T>> SplitInHalf(CpuStream& stream, std::span<T> values) {
  // Highway's own selection is exact, but it takes only one core, and cannot be interrupted.
  if (std::cmp_greater(values.size_bytes(), Threshold(4 * kMiB, 2 * kKiB)))
    return SplitBySample(stream, values, 0.5);
  const std::size_t half = values.size() / 2;
  hwy::VQSelect(values.data(), values.size(), half, kAscending);
  return Sides<T>{values.first(half), values.subspan(half)};
}

// For so few values, exchanges without branches take less time than a call to Highway.
constexpr std::size_t kMostExchanged = 6;

template <typename T>
void SortByExchanges(std::span<T> values) {
  for (std::size_t i = 1; i < values.size(); ++i) {
    T carried = values[i];
    for (std::size_t j = i; j > 0; --j) {
      const T earlier = values[j - 1];
      values[j] = std::max(earlier, carried);
      carried = std::min(carried, earlier);
    }
    values[0] = carried;
  }
}

// There is no NaN among the values.
template <typename T>
absl::Status SortValues(CpuStream& stream, std::span<T> values) {
  if (values.size() <= kMostExchanged) {
    SortByExchanges(values);
    return absl::OkStatus();
  }
  // Timestamps and the like often come in order. In other values, this stops almost at once.
  std::atomic<bool> is_sorted = true;
  TY_RETURN_IF_ERROR(
      AlongLine(stream, std::ssize(values) - 1, [&](std::int64_t first, std::int64_t count) {
        if (is_sorted && !std::ranges::is_sorted(values.subspan(first, count + 1)))
          is_sorted.store(false, std::memory_order_relaxed);
      }));
  if (is_sorted) return absl::OkStatus();
  const std::size_t longest_part = Threshold(16 * kMiB, 256) / sizeof(T);
  const std::size_t longest_whole = Threshold(128 * kKiB, 64);
  if (values.size() <= longest_whole) {
    hwy::VQSort(values.data(), values.size(), kAscending);
    return absl::OkStatus();
  }
  std::vector<std::span<T>> parts = {values};
  while (!parts.empty()) {
    std::vector<std::span<T>> next(2 * parts.size());
    // A core's share may be a little too long, since a split by a sample is not exact.
    const std::size_t share = values.size() / stream.cores();
    const std::size_t longest =
        std::min(longest_part, std::max(longest_whole, share + (share / 8)));
    TY_RETURN_IF_ERROR(
        stream.TryEach(std::ssize(parts), 0, [&](std::int64_t i, std::byte*) -> absl::Status {
          if (parts[i].size() <= longest) {
            hwy::VQSort(parts[i].data(), parts[i].size(), kAscending);
          } else {
            TY_ASSIGN_OR_RETURN(const Sides<T> sides, SplitInHalf(stream, parts[i]));
            std::ranges::copy(sides, next.begin() + (2 * i));
          }
          return absl::OkStatus();
        }));
    std::erase_if(next, [](std::span<T> part) { return part.empty(); });
    parts = std::move(next);
  }
  return absl::OkStatus();
}

// Partitions `part` of a line at those of the line's `places` that lie within it. There is no NaN
// in the part.
template <typename T>
absl::Status SelectValues(CpuStream& stream, const T* line, std::span<T> part,
                          std::span<const std::int64_t> places) {
  // Sorting is as quick as selecting if it takes no more than this many values for each place.
  constexpr std::size_t kSortedForAPlace = 16;
  const std::int64_t start = part.data() - line;
  places = {std::ranges::lower_bound(places, start),
            std::ranges::lower_bound(places, start + std::ssize(part))};
  if (places.empty() || stream.cancelled()) return stream.CancellationStatus();
  if (part.size() <= kSortedForAPlace * places.size()) return SortValues(stream, part);
  const std::size_t middle = places[places.size() / 2] - start;
  Sides<T> sides;
  if (std::cmp_less_equal(part.size_bytes(), Threshold(kMiB, 2 * kKiB))) {
    hwy::VQSelect(part.data(), part.size(), middle, kAscending);
    sides = {part.first(middle), part.subspan(middle + 1)};
  } else {
    // A margin for the sample's error makes it likely that the place falls on the shorter side.
    constexpr double kMargin = 0.04;
    const double share = static_cast<double>(middle) / static_cast<double>(part.size());
    TY_ASSIGN_OR_RETURN(
        sides, SplitBySample(stream, part, share < 0.5 ? share + kMargin : share - kMargin));
  }
  TY_RETURN_IF_ERROR(SelectValues(stream, line, sides[0], places));
  return SelectValues(stream, line, sides[1], places);
}

// For a long line of integers that lie close together. False if they do not.
template <typename T>
absl::StatusOr<bool> SortByCounting(CpuStream& stream, std::span<T> line) {
  const std::int64_t length = std::ssize(line);
  const std::int64_t bins = std::min(64 * kKiB, length / 64);
  if (length < Threshold(64 * kKiB, 1024)) return false;
  // The bins are centred on a sample's range, and the first value outside them ends the attempt.
  T least = line[0];
  T largest = line[0];
  for (std::int64_t i = 0; i < length; i += length / 256) {
    least = std::min(least, line[i]);
    largest = std::max(largest, line[i]);
  }
  const BitsOf<T> spread = KeyOf(largest) - KeyOf(least);
  if (std::cmp_greater_equal(spread, bins)) return false;
  const BitsOf<T> margin = std::min<BitsOf<T>>((bins - spread) / 2, KeyOf(least));
  const BitsOf<T> lowest = static_cast<BitsOf<T>>(least) - margin;
  const BitsOf<T> last_bin = std::min<BitsOf<T>>(bins - 1, ~(KeyOf(least) - margin));
  const std::int64_t parts = stream.cores();
  const std::int64_t bytes = parts * bins * 8;
  TY_ASSIGN_OR_RETURN(const Block memory, stream.device().Allocate(bytes, stream));
  auto* const counts = reinterpret_cast<std::int64_t*>(memory.get());
  std::atomic<bool> fits = true;
  TY_RETURN_IF_ERROR(stream.ForEach(parts, [&](std::int64_t part) {
    std::int64_t* const own = counts + (part * bins);
    std::fill_n(own, bins, 0);
    for (std::int64_t i = part * length / parts, end = (part + 1) * length / parts; i < end; ++i) {
      const BitsOf<T> bin = static_cast<BitsOf<T>>(line[i]) - lowest;
      if (bin > last_bin || (i % kMiB == 0 && stream.cancelled())) return fits.store(false);
      ++own[bin];
    }
  }));
  if (!fits) return false;
  for (std::int64_t i = bins; i < parts * bins; ++i) counts[i % bins] += counts[i];
  std::partial_sum(counts, counts + bins, counts);
  TY_RETURN_IF_ERROR(
      stream.ForEachRange(length, sizeof(T), [&](std::int64_t at, std::int64_t count) {
        const std::int64_t stop = at + count;
        for (const std::int64_t* end = std::upper_bound(counts, counts + bins, at); at < stop;
             ++end) {
          const std::int64_t until = std::min(*end, stop);
          std::fill(line.begin() + std::exchange(at, until), line.begin() + until,
                    static_cast<T>(lowest + (end - counts)));
        }
      }));
  return true;
}

// The values of a line that are not NaN. Vector minima do not tell the zeros apart, so whoever
// reorders these must put the zeros' signs back.
template <typename T>
struct Numbers {
  std::span<T> values;
  std::int64_t negative_zeros;
};

// Moves each NaN to the end of the line, and gives what comes before them.
template <typename T>
absl::StatusOr<Numbers<T>> SetNansApart(CpuStream& stream, std::span<T> line) {
  if constexpr (std::is_integral_v<T>) {
    return Numbers<T>{line, 0};
  } else {
    std::atomic<std::int64_t> nans = 0;
    std::atomic<std::int64_t> negative_zeros = 0;
    TY_RETURN_IF_ERROR(
        AlongLine(stream, std::ssize(line), [&](std::int64_t first, std::int64_t count) {
          constexpr auto kNegativeZero = std::bit_cast<BitsOf<T>>(T{-0.0});
          BitsOf<T> own_nans = 0;
          BitsOf<T> own_zeros = 0;
          for (const T value : line.subspan(first, count)) {
            own_nans += BitsOf<T>{scalar::IsNan(value)};
            own_zeros += BitsOf<T>{std::bit_cast<BitsOf<T>>(value) == kNegativeZero};
          }
          if (own_nans > 0) nans += static_cast<std::int64_t>(own_nans);
          if (own_zeros > 0) negative_zeros += static_cast<std::int64_t>(own_zeros);
        }));
    if (nans > 0)
      line = line.first(
          PartitionStoppably(stream, line, [](T value) { return !scalar::IsNan(value); }));
    return Numbers<T>{line, negative_zeros};
  }
}

// Makes as many of the zeros negative as were so before, wherever they now lie.
template <typename T>
absl::Status RestoreSignsOfZeros(CpuStream& stream, const Numbers<T>& numbers) {
  std::atomic<std::int64_t> left_to_negate = numbers.negative_zeros;
  return AlongLine(stream, std::ssize(numbers.values), [&](std::int64_t first, std::int64_t count) {
    const std::span<T> some = numbers.values.subspan(first, count);
    BitsOf<T> zeros = 0;
    for (const T value : some) zeros += BitsOf<T>{value == 0};
    if (zeros == 0) return;
    std::int64_t negatives = left_to_negate.fetch_sub(static_cast<std::int64_t>(zeros));
    for (T& value : some) {
      if (value == 0) value = negatives-- > 0 ? -T{0} : T{0};
    }
  });
}

template <typename T>
absl::Status PartitionLine(CpuStream& stream, std::span<T> line,
                           std::span<const std::int64_t> places) {
  TY_ASSIGN_OR_RETURN(const Numbers<T> numbers, SetNansApart(stream, line));
  TY_RETURN_IF_ERROR(SelectValues(stream, line.data(), numbers.values, places));
  if constexpr (std::is_floating_point_v<T>) {
    if (numbers.negative_zeros > 0) return RestoreSignsOfZeros(stream, numbers);
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status SortLine(CpuStream& stream, std::span<T> line, bool descending) {
  TY_ASSIGN_OR_RETURN(const Numbers<T> numbers, SetNansApart(stream, line));
  bool is_sorted = false;
  if constexpr (std::is_integral_v<T>) {
    TY_ASSIGN_OR_RETURN(is_sorted, SortByCounting(stream, line));
  }
  if (!is_sorted) TY_RETURN_IF_ERROR(SortValues(stream, numbers.values));
  if (numbers.negative_zeros > 0) {
    TY_RETURN_IF_ERROR(stream.CancellationStatus());
    const auto zeros = std::ranges::equal_range(numbers.values, T{0});
    TY_RETURN_IF_ERROR(
        AlongLine(stream, std::ssize(zeros), [&](std::int64_t first, std::int64_t count) {
          for (std::int64_t i = first; i < first + count; ++i)
            zeros[i] = i < numbers.negative_zeros ? -T{0} : T{0};
        }));
  }
  if (!descending) return absl::OkStatus();
  return AlongLine(stream, std::ssize(line) / 2, [&](std::int64_t first, std::int64_t count) {
    std::swap_ranges(line.begin() + first, line.begin() + first + count, line.rbegin() + first);
  });
}

}  // namespace

absl::Status SortWords(CpuStream& stream, Words words) { return SortValues(stream, words); }

absl::Status CpuStream::Sort(const SortArgs& args) {
  return VisitOrdered(args.dtype, [&]<typename T>(T) {
    return ForEachLine(*this, args, 4, 0, [&](std::int64_t i, std::byte*) {
      return SortLine(*this,
                      std::span(static_cast<T*>(args.values) + (i * args.length), args.length),
                      args.descending);
    });
  });
}

absl::Status CpuStream::Partition(const PartitionArgs& args) {
  return VisitOrdered(args.dtype, [&]<typename T>(T) {
    return ForEachLine(*this, args, 2, 0, [&](std::int64_t i, std::byte*) {
      return PartitionLine(*this,
                           std::span(static_cast<T*>(args.values) + (i * args.length), args.length),
                           std::span(args.places, args.place_count));
    });
  });
}

}  // namespace tensoryard::cpu
