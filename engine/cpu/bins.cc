// Counting values into bins, and adding up their weights.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "engine/backend/device.h"
#include "engine/backend/index_errors.h"
#include "engine/backend/ordering.h"
#include "engine/cpu/bisection.h"
#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/scattered_sums.h"

namespace tensoryard::cpu {
namespace {

// The most values whose bins are found together.
constexpr std::int64_t kBinnedBlock = 1024;

// Reads an array as values of type T, at most a block at a time.
template <typename T>
class BlockReader {
 public:
  BlockReader(Convertible array, DType dtype)
      : array_(array), converts_(array.dtype != dtype), convert_(dtype, array.dtype) {}

  // They are in `room` if they had to be converted.
  const T* Read(std::int64_t first, std::int64_t count, T* room) const {
    const std::int64_t width = ItemSize(array_.dtype);
    const std::byte* from = static_cast<const std::byte*>(array_.data) + (first * width);
    if (!converts_) return reinterpret_cast<const T*>(from);
    convert_(room, from, count);
    return room;
  }

 private:
  const Convertible array_;
  const bool converts_;
  const Converter convert_;
};

// Gives the bins of a block of values, which may be in `room`. A value that is dropped gets the bin
// after the last.
using FindBins = absl::FunctionRef<const std::int64_t*(std::int64_t first, std::int64_t count,
                                                       std::int64_t* room)>;

// Finds bins by their edges.
template <typename T>
class EdgeSearch {
 public:
  explicit EdgeSearch(const BinArgs& args)
      : edges_(static_cast<const T*>(args.edges)),
        bins_(args.bins),
        origin_(static_cast<double>(edges_[0])),
        scale_(static_cast<double>(bins_) / (static_cast<double>(edges_[bins_]) - origin_)) {
    // This affects only the speed, so a sample of the edges will do.
    for (std::int64_t i = 0; i < bins_; i += (bins_ / 64) + 1) {
      const double place = (static_cast<double>(edges_[i]) - origin_) * scale_;
      is_even_ = is_even_ && std::fabs(place - static_cast<double>(i)) < 0.25;
    }
  }

  void Find(const T* values, std::int64_t count, std::int64_t* bins) const {
    int unsettled[kBinnedBlock];
    if (is_even_) {
      count = Guess(values, count, bins, unsettled);
    } else {
      std::iota(unsettled, unsettled + count, 0);
    }
    const std::span<const T> inner_edges(edges_ + 1, bins_ - 1);
    for (std::int64_t first = 0; first < count; first += kSearchesAtOnce) {
      T wanted[kSearchesAtOnce];
      std::int64_t places[kSearchesAtOnce];
      for (std::int64_t k = 0; k < kSearchesAtOnce; ++k)
        wanted[k] = values[unsettled[std::min(first + k, count - 1)]];
      Bisect<T, true>(inner_edges, wanted, places);
      for (std::int64_t k = 0; k < std::min(kSearchesAtOnce, count - first); ++k) {
        const bool is_inside = (wanted[k] >= edges_[0]) & (wanted[k] <= edges_[bins_]);
        bins[unsettled[first + k]] = BinOrDropped(is_inside, places[k], bins_);
      }
    }
  }

 private:
  // It has no branch, since nobody can predict which values lie outside.
  static std::int64_t BinOrDropped(bool is_inside, std::int64_t bin, std::int64_t dropped) {
    return dropped + ((bin - dropped) & -std::int64_t{is_inside});
  }

  // Takes the edges as evenly spaced. Lists the values for which that gave the wrong bin, and
  // returns their number.
  std::int64_t Guess(const T* __restrict values, std::int64_t count, std::int64_t* __restrict bins,
                     int* __restrict wrong) const {
    const T* const edges = edges_;
    const std::int64_t dropped = bins_;
    const T low = edges[0];
    const T high = edges[dropped];
    const auto last = static_cast<double>(dropped - 1);
    double guesses[kBinnedBlock];
    for (std::int64_t i = 0; i < count; ++i) {
      // The order of these arguments turns NaN into 0.
      const double place = (static_cast<double>(values[i]) - origin_) * scale_;
      guesses[i] = std::min(last, std::max(0.0, place));
    }
    std::int64_t wrong_count = 0;
    for (int i = 0; i < count; ++i) {
      const T value = values[i];
      const auto guess = static_cast<std::int64_t>(guesses[i]);
      const bool is_inside = (value >= low) & (value <= high);
      const bool is_right = (value >= edges[guess]) & (value < edges[guess + 1]);
      bins[i] = BinOrDropped(is_inside, guess, dropped);
      wrong[wrong_count] = i;
      wrong_count += static_cast<int>(is_inside != is_right);
    }
    return wrong_count;
  }

  const T* const edges_;
  const std::int64_t bins_;
  const double origin_;
  const double scale_;  // In bins for each unit of the values.
  bool is_even_ = true;
};

// Adds a range of the values to `totals`.
template <typename Total>
absl::Status AddToBins(const Stream& stream, const BinArgs& args, FindBins find, std::int64_t first,
                       std::int64_t end, std::span<Total> totals) {
  const BlockReader<Total> reader(args.weights, args.out_dtype);
  const std::int64_t block = Threshold(kBinnedBlock, 80);
  for (; first < end && !stream.cancelled(); first += block) {
    const std::int64_t count = std::min(block, end - first);
    std::int64_t room[kBinnedBlock];
    const std::span bins(find(first, count, room), count);
    std::int64_t added = 0;
    if constexpr (std::is_integral_v<Total>) {
      added = AddAtIndices(totals, bins, Ones());
    } else {
      Total converted[kBinnedBlock];
      added = AddAtIndices(totals, bins, reader.Read(first, count, converted));
    }
    if (added < count) return BadSparseIndex(bins[added], args.bins);
  }
  return absl::OkStatus();
}

// The values are cut into parts, each with totals of its own. How many there are depends on the
// sizes alone, so the threads cannot change a sum.
template <typename Total>
absl::Status TotalBinsAs(CpuStream& stream, const BinArgs& args, FindBins find) {
  constexpr std::int64_t kMostParts = 64;
  const std::int64_t shortest_part = std::max(Threshold(64 * kKiB, 64), 4 * args.bins);
  const auto parts = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
      std::clamp<std::int64_t>(args.count / shortest_part, 1, kMostParts)));
  auto* const out = static_cast<Total*>(args.out);
  if (parts == 1 && args.edges == nullptr) {
    TY_RETURN_IF_ERROR(stream.Zero(out, args.bins * std::int64_t{sizeof(Total)}));
    TY_RETURN_IF_ERROR(AddToBins(stream, args, find, 0, args.count, std::span(out, args.bins)));
    return stream.CancellationStatus();
  }
  const std::int64_t part_length = CeilDiv(args.count, parts);
  // With edges, one more total takes the dropped values. A gap keeps two parts out of one cache
  // line.
  const std::int64_t in_part = args.bins + (args.edges == nullptr ? 0 : 1);
  const std::int64_t pitch = in_part + (kCacheLineBytes / 8);
  const std::int64_t bytes = parts * pitch * std::int64_t{sizeof(Total)};
  TY_ASSIGN_OR_RETURN(const Block memory, stream.device().Allocate(bytes, stream));
  TY_RETURN_IF_ERROR(stream.Zero(memory.get(), bytes));
  auto* const totals = reinterpret_cast<Total*>(memory.get());
  TY_RETURN_IF_ERROR(stream.TryEach(parts, 0, [&](std::int64_t part, std::byte*) {
    return AddToBins(stream, args, find, part * part_length,
                     std::min(args.count, (part + 1) * part_length),
                     std::span(totals + (part * pitch), in_part));
  }));
  return stream.ForEachRange(args.bins, parts * sizeof(Total),
                             [&](std::int64_t first, std::int64_t count) {
                               std::copy_n(totals + first, count, out + first);
                               for (std::int64_t part = 1; part < parts; ++part) {
                                 for (std::int64_t i = first; i < first + count; ++i)
                                   out[i] = out[i] + totals[(part * pitch) + i];
                               }
                             });
}

absl::Status TotalBinsBy(CpuStream& stream, const BinArgs& args, FindBins find) {
  if (args.out_dtype == DType::kInt64) return TotalBinsAs<std::int64_t>(stream, args, find);
  return args.out_dtype == DType::kFloat64 ? TotalBinsAs<double>(stream, args, find)
                                           : TotalBinsAs<Complex<double>>(stream, args, find);
}

absl::Status TotalByIndices(CpuStream& stream, const BinArgs& args) {
  const BlockReader<std::int64_t> reader(args.values, DType::kInt64);
  return TotalBinsBy(stream, args, [&](std::int64_t first, std::int64_t count, std::int64_t* room) {
    return reader.Read(first, count, room);
  });
}

template <typename T>
absl::Status TotalByEdges(CpuStream& stream, const BinArgs& args) {
  const BlockReader<T> reader(args.values, args.dtype);
  const EdgeSearch<T> search(args);
  return TotalBinsBy(stream, args, [&](std::int64_t first, std::int64_t count, std::int64_t* bins) {
    T converted[kBinnedBlock];
    search.Find(reader.Read(first, count, converted), count, bins);
    return bins;
  });
}

}  // namespace

absl::Status CpuStream::TotalBins(const BinArgs& args) {
  if (args.edges == nullptr) return TotalByIndices(*this, args);
  return VisitOrdered(args.dtype, [&]<typename T>(T) { return TotalByEdges<T>(*this, args); });
}

}  // namespace tensoryard::cpu
