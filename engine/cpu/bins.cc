// Counting values into bins, and adding up their weights.

#include <algorithm>
#include <bit>
#include <span>

#include "engine/backend/device.h"
#include "engine/backend/index_errors.h"
#include "engine/backend/ordering.h"
#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/place_finder.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/scattered_sums.h"

namespace tensoryard::cpu {
namespace {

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

// Gives the bins of a block of values, which may be in `room`. Where there are edges, the bins
// count from 1, and a value that is dropped gets 0 or the number after the last.
using FindBins = absl::FunctionRef<const std::int64_t*(std::int64_t first, std::int64_t count,
                                                       std::int64_t* room)>;

// Adds a range of the values to `totals`.
template <typename Total>
absl::Status AddToBins(const Stream& stream, const BinArgs& args, FindBins find, std::int64_t first,
                       std::int64_t end, std::span<Total> totals) {
  const BlockReader<Total> reader(args.weights, args.out_dtype);
  const std::int64_t block = Threshold(kPlacedBlock, 80);
  for (; first < end && !stream.cancelled(); first += block) {
    const std::int64_t count = std::min(block, end - first);
    std::int64_t room[kPlacedBlock];
    const std::span bins(find(first, count, room), count);
    std::int64_t added = 0;
    if constexpr (std::is_integral_v<Total>) {
      added = AddAtIndices(totals, bins, Ones());
    } else {
      Total converted[kPlacedBlock];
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
  // With edges, one more total at each end takes the dropped values. A gap keeps two parts out of
  // one cache line.
  const std::int64_t at_each_end = args.edges == nullptr ? 0 : 1;
  const std::int64_t in_part = args.bins + (2 * at_each_end);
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
  const Total* const kept = totals + at_each_end;
  return stream.ForEachRange(args.bins, parts * sizeof(Total),
                             [&](std::int64_t first, std::int64_t count) {
                               std::copy_n(kept + first, count, out + first);
                               for (std::int64_t part = 1; part < parts; ++part) {
                                 for (std::int64_t i = first; i < first + count; ++i)
                                   out[i] = out[i] + kept[(part * pitch) + i];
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
  const std::span edges(static_cast<const T*>(args.edges), args.bins + 1);
  PlaceFinder<T, true> finder(edges);
  TY_RETURN_IF_ERROR(finder.Expect(args.count, stream));
  return TotalBinsBy(stream, args, [&](std::int64_t first, std::int64_t count, std::int64_t* bins) {
    T converted[kPlacedBlock];
    const T* const values = reader.Read(first, count, converted);
    finder.Find(std::span(values, count), bins);
    // The last bin includes its end. Few values equal that, so a quicker loop first looks for any.
    const T end = edges.back();
    BitsOf<T> has_end = 0;
    for (std::int64_t i = 0; i < count; ++i) has_end |= values[i] == end ? 1 : 0;
    if (has_end == 0) return bins;
    for (std::int64_t i = 0; i < count; ++i) bins[i] -= values[i] == end ? 1 : 0;
    return bins;
  });
}

}  // namespace

absl::Status CpuStream::TotalBins(const BinArgs& args) {
  if (args.edges == nullptr) return TotalByIndices(*this, args);
  return VisitOrdered(args.dtype, [&]<typename T>(T) { return TotalByEdges<T>(*this, args); });
}

}  // namespace tensoryard::cpu
