// Finding the indices that would sort a line, or the first few of them.

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "engine/backend/device.h"
#include "engine/backend/ordering.h"
#include "engine/core/mutex.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/first_few.h"
#include "engine/cpu/short_ranking.h"
#include "engine/cpu/sorted_lines.h"

namespace tensoryard::cpu {
namespace {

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
    const bool may_gain = std::is_integral_v<T> || key_bits + index_bits_ > 64;
    if (may_gain && std::ssize(words) > Threshold(kKiB, 16)) {
      TY_ASSIGN_OR_RETURN(key_bits, NarrowKeys());
    }
    const bool has_few_keys = key_bits <= 16 && (8L << key_bits) <= std::ssize(words);
    TY_RETURN_IF_ERROR(has_few_keys
                           ? SortByCounting(words, std::int64_t{1} << key_bits)
                           : SortByLastBits(words, key_bits, [](std::int64_t i) { return i; }));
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

  // Fills the words with the indices alone, in order. Every key is less than `keys`.
  absl::Status SortByCounting(Words words, std::int64_t keys) const {
    // With fewer keys, the cores would keep taking a cache line of counts from one another.
    keys = std::max(keys, Threshold(64, 1));
    const std::int64_t length = std::ssize(words);
    const std::int64_t parts = std::clamp<std::int64_t>(
        length / std::max(8 * keys, Threshold(32 * kKiB, 16)), 1, stream_.cores());
    TY_ASSIGN_OR_RETURN(const Block memory, stream_.device().Allocate(parts * keys * 8, stream_));
    auto* const places = reinterpret_cast<std::int64_t*>(memory.get());
    std::fill_n(places, parts * keys, 0);
    // Calls `visit(index, place)` with the part's own place for the key of each index.
    const auto for_each_index = [&](auto visit) {
      return stream_.ForEach(parts, [&, *this](std::int64_t part) {
        std::int64_t* const own = places + (part * keys);
        const std::int64_t end = (part + 1) * length / parts;
        for (std::int64_t i = part * length / parts; i < end && !stream_.cancelled();) {
          for (const std::int64_t stop = std::min(i + kMiB, end); i < stop; ++i)
            visit(i, own[KeyAt(i)]);
        }
      });
    };
    TY_RETURN_IF_ERROR(for_each_index([](std::int64_t, std::int64_t& count) { ++count; }));
    std::int64_t before = 0;
    for (std::int64_t key = 0; key < keys; ++key) {
      for (std::int64_t at = key; at < parts * keys; at += keys)
        before += std::exchange(places[at], before);
    }
    return for_each_index([words](std::int64_t i, std::int64_t& place) { words[place++] = i; });
  }

  // Fills the words for the indices that `index_at` gives, and sorts them. The keys of those
  // indices differ only in their last `key_bits`.
  template <typename IndexAt>
  absl::Status SortByLastBits(Words words, int key_bits, IndexAt index_at) const {
    const int dropped = std::max(0, key_bits + index_bits_ - 64);
    TY_RETURN_IF_ERROR(
        AlongLine(stream_, std::ssize(words), [&, *this](std::int64_t first, std::int64_t count) {
          for (std::int64_t i = first; i < first + count; ++i) {
            const std::uint64_t index = index_at(i);
            words[i] = (KeyAt(index) >> dropped << index_bits_) | index;
          }
        }));
    TY_RETURN_IF_ERROR(SortWords(stream_, words));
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

template <typename T>
absl::Status ArgsortAs(CpuStream& stream, const ArgsortArgs& args) {
  const auto line = [&](std::int64_t i) {
    return std::span(static_cast<const T*>(args.values) + (i * args.length), args.length);
  };
  const auto out = [&](std::int64_t i) {
    return std::span(args.out + (i * args.count), args.count);
  };
  // Where both ways apply, sifting is the quicker for the longer lines.
  if (RanksInLanes(args) && !(AreFew(args) && args.length > 256)) {
    const CpuStream::Items lines = {
        .count = args.lines, .nanoseconds = static_cast<double>(args.length + 4), .multiple = 16};
    return stream.TryEachRun(lines, [&](std::int64_t first, std::int64_t count, std::byte*) {
      RankInLanes(args, first, count);
      return absl::OkStatus();
    });
  }
  if (AreFew(args)) {
    return ForEachLine(stream, args, 0.5, 0, [&](std::int64_t i, std::byte*) {
      FindFirstFew(stream, args, i);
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

absl::Status CpuStream::Argsort(const ArgsortArgs& args) {
  return VisitOrdered(args.dtype, [&]<typename T>(T) { return ArgsortAs<T>(*this, args); });
}

}  // namespace tensoryard::cpu
