// Gather and scatter.

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "engine/backend/index_errors.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/index_prefetch.h"
#include "engine/cpu/prefetch.h"

namespace tensoryard::cpu {
namespace {

using PickOffsets = Walk<3>::Offsets;

// Copies two bytes or more. For a few, two moves that may overlap take less time than a call.
[[gnu::always_inline]] inline void CopyRow(void* to, const void* from, std::size_t bytes) {
  const auto copy_ends = [&](std::size_t end) __attribute__((always_inline)) {
    std::memcpy(to, from, end);
    std::memcpy(static_cast<std::byte*>(to) + bytes - end,
                static_cast<const std::byte*>(from) + bytes - end, end);
  };
  if (bytes > 32) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= 16) {
    copy_ends(16);
  } else if (bytes >= 8) {
    copy_ends(8);
  } else if (bytes >= 4) {
    copy_ends(4);
  } else {
    copy_ends(2);
  }
}

// Each of these moves one element, given where it lies in the indexed array and in the plain one.

template <typename T>
struct Gathering {
  void operator()(std::int64_t picked, std::int64_t at) const { plain[at] = indexed[picked]; }
  void Row(std::int64_t picked, std::int64_t at, std::int64_t count) const {
    CopyRow(plain + at, indexed + picked, count * sizeof(T));
  }
  void Expect(std::int64_t picked) const { __builtin_prefetch(indexed + picked); }

  const T* indexed;
  T* plain;
};

template <typename T>
struct Scattering {
  void operator()(std::int64_t picked, std::int64_t at) const { indexed[picked] = plain[at]; }
  void Row(std::int64_t picked, std::int64_t at, std::int64_t count) const {
    CopyRow(indexed + picked, plain + at, count * sizeof(T));
  }
  void FillRow(std::int64_t picked, std::int64_t at, std::int64_t count) const {
    std::fill_n(indexed + picked, count, T(plain[at]));
  }
  void Expect(std::int64_t picked) const { __builtin_prefetch(indexed + picked, 1); }

  T* indexed;
  const T* plain;
};

struct Offsetting {
  void operator()(std::int64_t picked, std::int64_t at) const { plain[at] += picked; }
  void Row(std::int64_t picked, std::int64_t at, std::int64_t count) const {
    for (std::int64_t i = 0; i < count; ++i) plain[at + i] += picked + i;
  }
  void Expect(std::int64_t /*picked*/) const {}

  std::int64_t* plain;
};

template <typename Move>
class Picker {
 public:
  Picker(const PickArgs& args, Move move) : args_(args), move_(move) {}

  // Takes `count` steps of the walk from step `first`, a plane of rows at a time.
  absl::Status Run(std::int64_t first, std::int64_t count) const {
    const Walk<3>& walk = args_.walk;
    const Walk<3>::Axis row = walk.inner();
    const Walk<3>::Axis plane = walk.rank > 1 ? walk.axes[walk.rank - 2] : Walk<3>::Axis{1};
    const bool is_list = row.stride[PickArgs::kIndexed] == 0 &&
                         row.stride[PickArgs::kIndices] == 1 && args_.stride == 1;
    const auto expect = [move = move_](std::int64_t picked) { move.Expect(picked); };
    while (count > 0) {
      const std::int64_t columns = std::min(count, row.extent - (first % row.extent));
      const std::int64_t rows_left = plane.extent - (first / row.extent % plane.extent);
      const std::int64_t rows = columns < row.extent ? 1 : std::min(count / columns, rows_left);
      PickOffsets at = walk.Locate(first);
      std::optional<std::int64_t> bad;
      if (row.stride[PickArgs::kIndices] == 0) {
        bad = AlongRows(at, plane, rows, columns);
      } else if (plane.stride[PickArgs::kIndices] == 0 && columns <= 128 && rows > 16) {
        bad = DownColumns(at, plane, rows, columns);
      } else if (columns <= 16 && highest_ < kLongestCachedLine) {
        bad = AlongShortRows(at, plane, rows, columns);
      } else {
        for (std::int64_t i = 0; i < rows && !bad; ++i) {
          bad = is_list ? AlongList(at, columns)
                        : Along(at, row, columns, kIndicesAhead, move_, expect);
          for (int array = 0; array < 3; ++array) at.of[array] += plane.stride[array];
        }
      }
      if (bad) return IndexOffAxis(*bad, args_.extent);
      first += rows * columns;
      count -= rows * columns;
    }
    return absl::OkStatus();
  }

 private:
  // Picks from short rows that all have the same indices, such as an image's colour channels, by
  // going down each column in a band of rows. Where a scatter repeats an index, the write that is
  // last in row order is still the last. Gives the first index that is out of range.
  std::optional<std::int64_t> DownColumns(PickOffsets at, Walk<3>::Axis plane, std::int64_t rows,
                                          std::int64_t columns) const {
    const Walk<3>::Axis row = args_.walk.inner();
    const std::int64_t picked_step = plane.stride[PickArgs::kIndexed];
    const std::int64_t plain_step = plane.stride[PickArgs::kPlain];
    // A band stays in L1 while its columns are taken.
    const std::int64_t band = Threshold(
        std::clamp<std::int64_t>(4 * kKiB / (columns + std::abs(picked_step)), 16, 256), 8);
    const std::int64_t rows_in_line = std::max<std::int64_t>(
        kCacheLineBytes / std::max<std::int64_t>(args_.width * std::abs(picked_step), 1), 1);
    const Move move = move_;
    for (std::int64_t top = 0; top < rows; top += band) {
      const std::int64_t end = std::min(top + band, rows);
      for (std::int64_t j = 0; j < columns; ++j) {
        const std::int64_t given =
            args_.indices[at.of[PickArgs::kIndices] + (j * row.stride[PickArgs::kIndices])];
        const std::int64_t index = given + (given >> 63 & wrap_);
        if (static_cast<std::uint64_t>(index) > highest_) return given;
        const std::int64_t picked = at.of[PickArgs::kIndexed] +
                                    (j * row.stride[PickArgs::kIndexed]) + (index * args_.stride);
        const std::int64_t plain = at.of[PickArgs::kPlain] + (j * row.stride[PickArgs::kPlain]);
        // Only the first column would read memory, so each fetches its share of the next band.
        for (std::int64_t i = j * rows_in_line; i < band; i += columns * rows_in_line) {
          move.Expect(picked + ((end + i) * picked_step));
          __builtin_prefetch(move.plain + plain + ((end + i) * plain_step));
        }
#pragma GCC unroll 4
        for (std::int64_t i = top; i < end; ++i)
          move(picked + (i * picked_step), plain + (i * plain_step));
      }
    }
    return std::nullopt;
  }

  // Picks from short rows that each have indices of their own, such as the order of each row. A
  // call for each row would take longer than its picks. Gives the first index that is out of range.
  [[gnu::noinline]] std::optional<std::int64_t> AlongShortRows(PickOffsets at, Walk<3>::Axis plane,
                                                               std::int64_t rows,
                                                               std::int64_t columns) const {
    const Move move = move_;
    const std::int64_t wrap = wrap_;
    const std::uint64_t highest = highest_;
    const std::int64_t stride = args_.stride;
    const auto [picked_step, indices_step, plain_step] = args_.walk.inner().stride;
    const std::int64_t* indices = args_.indices + at.of[PickArgs::kIndices];
    std::int64_t origin = at.of[PickArgs::kIndexed];
    std::int64_t plain = at.of[PickArgs::kPlain];
    for (; rows > 0; --rows) {
      for (std::int64_t j = 0; j < columns; ++j) {
        const std::int64_t given = indices[j * indices_step];
        const std::int64_t index = given + (given >> 63 & wrap);
        if (static_cast<std::uint64_t>(index) > highest) [[unlikely]]
          return given;
        move(origin + (j * picked_step) + (index * stride), plain + (j * plain_step));
      }
      origin += plane.stride[PickArgs::kIndexed];
      indices += plane.stride[PickArgs::kIndices];
      plain += plane.stride[PickArgs::kPlain];
    }
    return std::nullopt;
  }

  // Follows a dense list of indices into one dense line. Along would do, but it runs out of
  // registers, and then takes twice as long. Gives the first index that is out of range.
  [[gnu::noinline]] std::optional<std::int64_t> AlongList(PickOffsets at,
                                                          std::int64_t count) const {
    const Move move = move_;
    const std::int64_t wrap = wrap_;
    const std::uint64_t highest = highest_;
    const std::int64_t plain_step = args_.walk.inner().stride[PickArgs::kPlain];
    const std::int64_t* indices = args_.indices + at.of[PickArgs::kIndices];
    const std::int64_t origin = at.of[PickArgs::kIndexed];
    std::int64_t plain = at.of[PickArgs::kPlain];
    const std::int64_t expected = highest < kLongestCachedLine ? 0 : count - kIndicesAhead;
    const auto follow = [&](std::int64_t given) {
      const std::int64_t index = given + (given >> 63 & wrap);
      if (static_cast<std::uint64_t>(index) > highest) [[unlikely]]
        return false;
      move(origin + index, std::exchange(plain, plain + plain_step));
      return true;
    };
    std::int64_t i = 0;
    for (; i < expected; ++i) {
      if (static_cast<std::uint64_t>(indices[i + kIndicesAhead]) <= highest)
        move.Expect(origin + indices[i + kIndicesAhead]);
      if (!follow(indices[i])) return indices[i];
    }
#pragma GCC unroll 4
    for (; i < count; ++i) {
      if (!follow(indices[i])) return indices[i];
    }
    return std::nullopt;
  }

  // Follows `count` indices along an axis, and calls `move(picked, plain)` for each. It calls
  // `expect(picked)` for the index that lies `ahead`. Gives the first index that is out of range.
  template <typename MoveOne, typename Expect>
  [[gnu::noinline]] std::optional<std::int64_t> Along(PickOffsets at, Walk<3>::Axis axis,
                                                      std::int64_t count, std::int64_t ahead,
                                                      const MoveOne move,
                                                      const Expect expect) const {
    const std::int64_t wrap = wrap_;
    const std::uint64_t highest = highest_;
    const std::int64_t stride = args_.stride;
    const auto [indexed_step, indices_step, plain_step] = axis.stride;
    const std::int64_t* indices = args_.indices + at.of[PickArgs::kIndices];
    std::int64_t origin = at.of[PickArgs::kIndexed];
    std::int64_t plain = at.of[PickArgs::kPlain];
    for (; count > 0;
         --count, origin += indexed_step, indices += indices_step, plain += plain_step) {
      const std::int64_t index = *indices + (*indices >> 63 & wrap);
      if (static_cast<std::uint64_t>(index) > highest) [[unlikely]]
        return *indices;
      if (count > ahead && static_cast<std::uint64_t>(indices[ahead * indices_step]) <= highest)
        expect(origin + (indices[ahead * indices_step] * stride));
      move(origin + (index * stride), plain);
    }
    return std::nullopt;
  }

  // Like Along, where each index stands for `columns` of the innermost axis.
  std::optional<std::int64_t> AlongRows(PickOffsets at, Walk<3>::Axis axis, std::int64_t count,
                                        std::int64_t columns) const {
    constexpr std::int64_t kRowsAhead = 16;
    const Move move = move_;
    const std::int64_t picked_step = args_.walk.inner().stride[PickArgs::kIndexed];
    const std::int64_t plain_step = args_.walk.inner().stride[PickArgs::kPlain];
    // The processor finds the rest of a long row by itself.
    const std::int64_t in_line = kCacheLineBytes / args_.width;
    const std::int64_t expected = picked_step == 1 ? std::min(columns, 8 * in_line) : 1;
    const auto along = [&](auto move_row) {
      return Along(at, axis, count, kRowsAhead, move_row, [=](std::int64_t picked) {
        move.Expect(picked);
        for (std::int64_t j = in_line; j < expected; j += in_line) move.Expect(picked + j);
      });
    };
    if (picked_step == 1 && plain_step == 1 && columns > 1)
      return along([=](auto picked, auto plain) { move.Row(picked, plain, columns); });
    if constexpr (requires { &Move::FillRow; }) {
      if (picked_step == 1 && plain_step == 0)
        return along([=](auto picked, auto plain) { move.FillRow(picked, plain, columns); });
    }
    return along([=](auto picked, auto plain) {
      for (std::int64_t j = 0; j < columns; ++j)
        move(picked + (j * picked_step), plain + (j * plain_step));
    });
  }

  const PickArgs& args_;
  const Move move_;
  // What is added to a negative index, and the highest that the result may be.
  const std::int64_t wrap_ = args_.has_offsets ? 0 : args_.extent;
  const std::uint64_t highest_ = args_.has_offsets ? ~std::uint64_t{0} : args_.extent - 1;
};

template <typename Move>
absl::Status PickInAnyOrder(CpuStream& stream, const PickArgs& args, Move move) {
  return stream.TryEachRun({args.walk.count(), 1}, [&](auto first, auto count, std::byte*) {
    return Picker(args, move).Run(first, count);
  });
}

}  // namespace

absl::Status CpuStream::Gather(const PickArgs& args) {
  return VisitWidth(args.width, [&]<typename T>(T) {
    return PickInAnyOrder(*this, args,
                          Gathering<T>{static_cast<T*>(args.indexed), static_cast<T*>(args.plain)});
  });
}

absl::Status CpuStream::AddOffsets(const PickArgs& args) {
  return PickInAnyOrder(*this, args, Offsetting{static_cast<std::int64_t*>(args.plain)});
}

absl::Status CpuStream::Scatter(const PickArgs& args) {
  return VisitWidth(args.width, [&]<typename T>(T) {
    const Picker picker(args,
                        Scattering<T>{static_cast<T*>(args.indexed), static_cast<T*>(args.plain)});
    const auto in_order = [&](std::int64_t first, std::int64_t end) {
      const std::int64_t step = Threshold(256 * kKiB, 50);
      absl::Status status;
      for (; first < end && status.ok(); first += step) {
        status = picker.Run(first, std::min(step, end - first));
        status.Update(CancellationStatus());
      }
      return status;
    };
    // The walk's outermost axes may be axes of `indexed` that no index applies to, as the rows are
    // in x[:, i] = v. Different steps along those write different elements, so cores share them.
    std::int64_t apart = 1;
    for (int i = 0; i < args.walk.rank && args.walk.axes[i].stride[PickArgs::kIndexed] != 0; ++i)
      apart *= args.walk.axes[i].extent;
    const std::int64_t each = args.walk.count() / apart;
    return TryEachRun({apart, static_cast<double>(each)}, [&](auto first, auto count, std::byte*) {
      return in_order(first * each, (first + count) * each);
    });
  });
}

}  // namespace tensoryard::cpu
