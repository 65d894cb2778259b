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
#include "engine/core/mutex.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/pivoting.h"
#include "hwy/contrib/sort/vqsort.h"

namespace tensoryard::cpu {
namespace {

constexpr hwy::SortAscending kAscending;
// The most indices that are found without sorting the whole line.
constexpr std::int64_t kMostKept = 4096;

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
  // Highway cannot be interrupted, so it gets no more than it can finish soon.
  if (std::cmp_greater(values.size_bytes(), Threshold(128 * kMiB, 2 * kKiB)))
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
  const std::size_t longest_part = Threshold(16 * kMiB, 256) / sizeof(T);
  const std::size_t longest_whole = Threshold(128 * kKiB, 64);
  if (values.size() <= longest_whole) {
    hwy::VQSort(values.data(), values.size(), kAscending);
    return absl::OkStatus();
  }
  std::vector<std::span<T>> parts = {values};
  while (!parts.empty()) {
    std::vector<std::span<T>> next(2 * parts.size());
    const std::size_t longest =
        std::min(longest_part, std::max(longest_whole, (values.size() / stream.cores()) + 1));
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

// As ForEachRange, at no cost for a short line.
template <typename Task>
absl::Status AlongLine(CpuStream& stream, std::int64_t length, Task task) {
  if (length > Threshold(64 * kKiB, 64)) return stream.ForEachRange(length, 4, task);
  task(0, length);
  return absl::OkStatus();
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

// The first few of a long line. Most blocks hold nothing better than the worst that is kept.
template <typename T, bool kDescending>
void FirstFew(const Stream& stream, std::span<const T> line, std::span<std::int64_t> to) {
  constexpr std::int64_t kStep = 64;
  constexpr BitsOf<T> kFlip = kDescending ? ~BitsOf<T>{0} : 0;
  struct Kept {
    auto operator<=>(const Kept&) const = default;
    BitsOf<T> key;
    std::int64_t index;
  };
  std::array<Kept, kMostKept> room;
  const std::span heap(room.data(), to.size());
  for (std::int64_t i = 0; i < std::ssize(heap); ++i) heap[i] = {KeyOf(line[i]) ^ kFlip, i};
  std::ranges::make_heap(heap);
  for (std::int64_t first = std::ssize(heap); first < std::ssize(line) && !stream.cancelled();
       first += kStep) {
    const std::int64_t end = std::min(first + kStep, std::ssize(line));
    if (end == first + kStep) {
      const T worst = line[heap[0].index];
      BitsOf<T> may_be_better = 0;
      for (std::int64_t i = 0; i < kStep; ++i)
        may_be_better |=
            (kDescending ? line[first + i] <= worst : line[first + i] >= worst) ? 0 : kFlip | 1;
      if (may_be_better == 0) continue;
    }
    for (std::int64_t i = first; i < end; ++i) {
      const BitsOf<T> key = KeyOf(line[i]) ^ kFlip;
      if (key >= heap[0].key) continue;
      std::ranges::pop_heap(heap);
      heap.back() = {key, i};
      std::ranges::push_heap(heap);
    }
  }
  std::ranges::sort_heap(heap);
  std::ranges::transform(heap, to.begin(), &Kept::index);
}

using Words = std::span<std::uint64_t>;

// Finds the order of a line by sorting words, each of which has a key above the key's index. The
// index keeps equal values in order. If the keys are too wide for that, their leading bits go
// first, and the few words that tie are then sorted by the rest.
template <typename T>
class LineOrder {
 public:
  LineOrder(CpuStream& stream, std::span<const T> line, BitsOf<T> flip)
      : stream_(stream), line_(line), flip_(flip), index_bits_(std::bit_width(line.size())) {}

  // There is a word for each value. `to` takes the first indices, and may be the same memory.
  absl::Status Find(Words words, std::span<std::int64_t> to) {
    int key_bits = 8 * sizeof(T);
    if (key_bits + index_bits_ > 64 && std::ssize(words) > Threshold(kKiB, 16)) {
      TY_ASSIGN_OR_RETURN(key_bits, NarrowKeys());
    }
    TY_RETURN_IF_ERROR(SortByLastBits(words, key_bits, [](std::int64_t i) { return i; }));
    return AlongLine(stream_, std::ssize(to), [&](std::int64_t first, std::int64_t count) {
      const std::uint64_t mask = index_mask();
      for (std::int64_t i = first; i < first + count; ++i)
        to[i] = static_cast<std::int64_t>(words[i] & mask);
    });
  }

 private:
  std::uint64_t index_mask() const { return (std::uint64_t{1} << index_bits_) - 1; }
  std::uint64_t KeyAt(std::uint64_t index) const { return (KeyOf(line_[index]) ^ flip_) - least_; }

  // Makes the keys count from the least of them, and returns how many bits they then have.
  absl::StatusOr<int> NarrowKeys() {
    Mutex mutex;
    std::uint64_t least = KeyAt(0);
    std::uint64_t largest = least;
    TY_RETURN_IF_ERROR(
        AlongLine(stream_, std::ssize(line_), [&](std::int64_t first, std::int64_t count) {
          std::uint64_t low = KeyAt(first);
          std::uint64_t high = low;
          for (std::int64_t i = first; i < first + count; ++i) {
            low = std::min(low, KeyAt(i));
            high = std::max(high, KeyAt(i));
          }
          const MutexLock lock(mutex);
          least = std::min(least, low);
          largest = std::max(largest, high);
        }));
    least_ = least;
    return std::bit_width(largest - least);
  }

  // Fills the words for the indices that `index_at` gives, and sorts them. The keys of those
  // indices differ only in their last `key_bits`.
  template <typename IndexAt>
  absl::Status SortByLastBits(Words words, int key_bits, IndexAt index_at) const {
    const int dropped = std::max(0, key_bits + index_bits_ - 64);
    std::atomic<bool> is_sorted = true;
    TY_RETURN_IF_ERROR(
        AlongLine(stream_, std::ssize(words), [&, *this](std::int64_t first, std::int64_t count) {
          for (std::int64_t i = first; i < first + count; ++i) {
            const std::uint64_t index = index_at(i);
            words[i] = (KeyAt(index) >> dropped << index_bits_) | index;
          }
        }));
    TY_RETURN_IF_ERROR(
        AlongLine(stream_, std::ssize(words) - 1, [&](std::int64_t first, std::int64_t count) {
          if (!std::ranges::is_sorted(words.subspan(first, count + 1)))
            is_sorted.store(false, std::memory_order_relaxed);
        }));
    if (!is_sorted) TY_RETURN_IF_ERROR(SortValues(stream_, words));
    return dropped == 0 ? absl::OkStatus() : SortTiesInParts(words, dropped);
  }

  // The parts end where ties do, so no two tasks touch one word.
  absl::Status SortTiesInParts(Words words, int key_bits) const {
    const std::size_t shortest = Threshold(64 * kKiB, 64);
    if (words.size() <= shortest) return SortTies(words, key_bits);
    std::vector<Words> parts;
    for (Words rest = words; !rest.empty(); rest = rest.subspan(parts.back().size())) {
      const std::uint64_t last = rest[std::min(shortest, rest.size()) - 1] | index_mask();
      parts.emplace_back(rest.begin(), std::ranges::upper_bound(rest, last));
    }
    return stream_.TryEach(std::ssize(parts), 0, [&](std::int64_t i, std::byte*) {
      return SortTies(parts[i], key_bits);
    });
  }

  absl::Status SortTies(Words words, int key_bits) const {
    const std::uint64_t mask = index_mask();
    const auto ties = [mask](std::uint64_t a, std::uint64_t b) { return (a ^ b) <= mask; };
    for (auto first = words.begin();
         (first = std::adjacent_find(first, words.end(), ties)) != words.end();) {
      const Words tie(first, std::find_if(first, words.end(),
                                          [&](std::uint64_t word) { return !ties(word, *first); }));
      TY_RETURN_IF_ERROR(
          SortByLastBits(tie, key_bits, [=](std::int64_t i) { return tie[i] & mask; }));
      first += std::ssize(tie);
    }
    return absl::OkStatus();
  }

  CpuStream& stream_;
  const std::span<const T> line_;
  const BitsOf<T> flip_;
  const int index_bits_;
  std::uint64_t least_ = 0;
};

// Calls `task(line, scratch)`. A few long lines go one after another, and each has all the cores.
absl::Status ForEachLine(CpuStream& stream, const SortArgs& args, double nanoseconds,
                         std::int64_t scratch_bytes,
                         absl::FunctionRef<absl::Status(std::int64_t, std::byte*)> task) {
  const bool are_long = args.length > 128 * kKiB && args.lines < 4L * stream.cores();
  const CpuStream::Items lines = {args.lines, nanoseconds * static_cast<double>(args.length + 4),
                                  scratch_bytes, are_long && nanoseconds > 1 ? args.lines : 1};
  return stream.TryEachRun(lines, [&](std::int64_t first, std::int64_t count, std::byte* scratch) {
    absl::Status status;
    for (std::int64_t i = first; i < first + count && status.ok(); ++i) status = task(i, scratch);
    return status;
  });
}

template <typename T>
absl::Status ArgsortAs(CpuStream& stream, const ArgsortArgs& args) {
  const auto line = [&](std::int64_t i) {
    return std::span(static_cast<const T*>(args.values) + (i * args.length), args.length);
  };
  const auto out = [&](std::int64_t i) {
    return std::span(args.out + (i * args.count), args.count);
  };
  if (args.count <= std::clamp<std::int64_t>(args.length / 64, 1, kMostKept)) {
    return ForEachLine(stream, args, 0.5, 0, [&](std::int64_t i, std::byte*) {
      (args.descending ? FirstFew<T, true> : FirstFew<T, false>)(stream, line(i), out(i));
      return absl::OkStatus();
    });
  }
  const BitsOf<T> flip = args.descending ? ~BitsOf<T>{0} : 0;
  const bool wants_all = args.count == args.length;
  return ForEachLine(stream, args, 8, wants_all ? 0 : 8 * args.length,
                     [&](std::int64_t i, std::byte* scratch) {
                       void* room = wants_all ? static_cast<void*>(out(i).data()) : scratch;
                       const Words words(static_cast<std::uint64_t*>(room), args.length);
                       return LineOrder<T>(stream, line(i), flip).Find(words, out(i));
                     });
}

}  // namespace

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

absl::Status CpuStream::Argsort(const ArgsortArgs& args) {
  return VisitOrdered(args.dtype, [&]<typename T>(T) { return ArgsortAs<T>(*this, args); });
}

}  // namespace tensoryard::cpu
