#include "engine/cpu/row_copy.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "engine/core/element.h"
#include "engine/cpu/prefetch.h"
#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/row_copy.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void StreamBytes(std::uint8_t* to, const std::uint8_t* from, std::int64_t bytes) {
  // Partial cache lines go the ordinary way: streaming them is slower than reading them.
  const hn::CappedTag<std::uint8_t, kCacheLineBytes> d;
  const std::int64_t head =
      std::min(bytes, -reinterpret_cast<std::intptr_t>(to) & (kCacheLineBytes - 1));
  if (head != 0) std::memcpy(to, from, head);
  std::int64_t done = head;
  for (; done + kCacheLineBytes <= bytes; done += kCacheLineBytes) {
    for (std::size_t i = 0; i < kCacheLineBytes; i += hn::Lanes(d)) {
      hn::Stream(hn::LoadU(d, from + done + i), d, to + done + i);
    }
  }
  if (done != bytes) std::memcpy(to + done, from + done, bytes - done);
}

// For a few kilobytes or more, memcpy uses a string instruction. On Zen 3 that is several times
// slower than vectors if the two ends are not aligned alike, as in any shift by one element.
void CopyDense(std::uint8_t* to, const std::uint8_t* from, std::int64_t bytes) {
  const auto apart = reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  if (bytes < 2048 || apart % 32 == 0) {
    std::memcpy(to, from, bytes);
    return;
  }
  const hn::CappedTag<std::uint8_t, kCacheLineBytes> d;
  const auto copy_line = [&](std::int64_t at) HWY_ATTR {
    for (std::size_t i = 0; i < kCacheLineBytes; i += hn::Lanes(d))
      hn::StoreU(hn::LoadU(d, from + at + i), d, to + at + i);
  };
  copy_line(0);
  for (std::int64_t at = -reinterpret_cast<std::intptr_t>(to) & (kCacheLineBytes - 1);
       at + kCacheLineBytes < bytes; at += kCacheLineBytes) {
    PrefetchAhead<2>(from + at, kCacheLineBytes);
    copy_line(at);
  }
  copy_line(bytes - kCacheLineBytes);
}

template <typename T>
HWY_INLINE void CopyStridedAs(std::int64_t count, T* HWY_RESTRICT to, std::int64_t to_stride,
                              const T* HWY_RESTRICT from, std::int64_t from_stride) {
  // The usual patterns get loops of their own, which the compiler vectorizes.
  if (to_stride == 1 && from_stride == 0) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = *from;
  } else if (to_stride == 1 && from_stride == -1) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[-i];
  } else if (to_stride == 1 && from_stride == 2) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[2 * i];
  } else if (to_stride == 1 && from_stride == 3) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[3 * i];
  } else if (to_stride == 1 && from_stride == 4) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[4 * i];
  } else if (to_stride == 1 && from_stride == 1) {
    CopyDense(reinterpret_cast<std::uint8_t*>(to), reinterpret_cast<const std::uint8_t*>(from),
              count * sizeof(T));
  } else {
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
  }
}

// Fills dense rows, each with one value. A store may run into later rows, which then overwrite it.
template <typename D, typename T>
void FillRows(D d, std::int64_t rows, std::int64_t columns, T* to, const T* from,
              std::int64_t step) {
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  const std::int64_t with_room = rows - CeilDiv(kLanes, columns);
  std::int64_t r = 0;
  for (; r < with_room; ++r, to += columns) {
    const auto value = hn::Set(d, from[r * step]);
    hn::StoreU(value, d, to);
    for (std::int64_t c = kLanes; c < columns; c += kLanes) hn::StoreU(value, d, to + c);
  }
  for (; r < rows; ++r, to += columns) std::fill_n(to, columns, from[r * step]);
}

// Copies dense rows of kLeastBytes or more. A call to memcpy for each would take longer than these
// moves, the last of which may overlap the one before.
template <std::size_t kLeastBytes>
void CopyShortRows(std::int64_t rows, std::int64_t row_bytes, std::uint8_t* to,
                   std::int64_t to_pitch, const std::uint8_t* from, std::int64_t from_pitch) {
  const hn::CappedTag<std::uint8_t, kLeastBytes> d;
  constexpr std::int64_t kStep = hn::MaxLanes(d);
  for (std::int64_t r = 0; r < rows; ++r, to += to_pitch, from += from_pitch) {
    for (std::int64_t i = 0; i + kStep < row_bytes; i += kStep)
      hn::StoreU(hn::LoadU(d, from + i), d, to + i);
    hn::StoreU(hn::LoadU(d, from + row_bytes - kStep), d, to + row_bytes - kStep);
  }
}

// Fills dense rows of two to four elements from as many dense columns, which lie `apart` elements
// from each other. There must be at least a vector of rows.
template <typename T>
void Interleave(std::int64_t rows, std::int64_t columns, T* to, const T* from, std::int64_t apart) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  for (std::int64_t next = 0; next < rows; next += kLanes) {
    // The last vectors may overlap those before them.
    const std::int64_t r = std::min(next, rows - kLanes);
    const auto column = [&](int c) HWY_ATTR { return hn::LoadU(d, from + (c * apart) + r); };
    if (columns == 2) {
      hn::StoreInterleaved2(column(0), column(1), d, to + (2 * r));
    } else if (columns == 3) {
      hn::StoreInterleaved3(column(0), column(1), column(2), d, to + (3 * r));
    } else {
      hn::StoreInterleaved4(column(0), column(1), column(2), column(3), d, to + (4 * r));
    }
  }
}

// Fills dense rows of two to four elements from rows that lie together too, but that run backwards,
// or whose elements do. So it mirrors an image, or reverses its channels. There must be at least a
// vector of rows.
template <typename T>
void Mirror(std::int64_t rows, std::int64_t columns, T* to, const T* from, Pitch pitch) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const auto along = [&](auto column)
                         HWY_ATTR { return pitch.row < 0 ? hn::Reverse(d, column) : column; };
  const bool turns = pitch.column < 0;
  for (std::int64_t next = 0; next < rows; next += kLanes) {
    // The last vectors may overlap those before them.
    const std::int64_t r = std::min(next, rows - kLanes);
    const T* lowest =
        from + ((pitch.row < 0 ? r + kLanes - 1 : r) * pitch.row) - (turns ? columns - 1 : 0);
    hn::Vec<decltype(d)> read[4];
    const auto column = [&](int c, int last)
                            HWY_ATTR { return along(turns ? read[last - c] : read[c]); };
    if (columns == 2) {
      hn::LoadInterleaved2(d, lowest, read[0], read[1]);
      hn::StoreInterleaved2(column(0, 1), column(1, 1), d, to + (2 * r));
    } else if (columns == 3) {
      hn::LoadInterleaved3(d, lowest, read[0], read[1], read[2]);
      hn::StoreInterleaved3(column(0, 2), column(1, 2), column(2, 2), d, to + (3 * r));
    } else {
      hn::LoadInterleaved4(d, lowest, read[0], read[1], read[2], read[3]);
      hn::StoreInterleaved4(column(0, 3), column(1, 3), column(2, 3), column(3, 3), d,
                            to + (4 * r));
    }
  }
}

template <typename T>
void CopyRectangleAs(std::int64_t rows, std::int64_t columns, T* to, Pitch to_pitch, const T* from,
                     Pitch from_pitch) {
  constexpr std::int64_t kRowsAhead = 64;
  const std::int64_t row_bytes = columns * std::int64_t{sizeof(T)};
  if constexpr (sizeof(T) <= 8) {
    if (from_pitch.column == 0 && to_pitch.column == 1 && to_pitch.row == columns && columns > 1) {
      // A wider store than a row needs would more often straddle two cache lines.
      if (row_bytes <= 16)
        return FillRows(hn::Full128<T>(), rows, columns, to, from, from_pitch.row);
      return FillRows(hn::ScalableTag<T>(), rows, columns, to, from, from_pitch.row);
    }
    if (to_pitch.column == 1 && to_pitch.row == columns && columns >= 2 && columns <= 4 &&
        rows * sizeof(T) >= HWY_MAX_BYTES) {
      if (from_pitch.row == 1) return Interleave(rows, columns, to, from, from_pitch.column);
      if (std::abs(from_pitch.row) == columns && std::abs(from_pitch.column) == 1)
        return Mirror(rows, columns, to, from, from_pitch);
    }
  }
  const bool has_short_rows = columns < rows && columns < 8;
  if (has_short_rows && columns > 1 &&
      from_pitch.row * std::int64_t{sizeof(T)} >= kCacheLineBytes / 2) {
    // Memory limits such a copy, and would stand idle during all but the first pass down a column.
    for (std::int64_t r = 0; r < rows; ++r, to += to_pitch.row, from += from_pitch.row) {
      hwy::Prefetch(from + (kRowsAhead * from_pitch.row));
      HWY_UNROLL(7)
      for (std::int64_t c = 0; c < 7; ++c) {
        if (c < columns) to[c * to_pitch.column] = from[c * from_pitch.column];
      }
    }
    return;
  }
  if (to_pitch.column == 1 && from_pitch.column == 1 && row_bytes >= 16 && row_bytes <= 256) {
    const auto copy = row_bytes >= 64 ? CopyShortRows<64> : CopyShortRows<16>;
    constexpr std::int64_t kWidth = sizeof(T);
    return copy(rows, row_bytes, reinterpret_cast<std::uint8_t*>(to), to_pitch.row * kWidth,
                reinterpret_cast<const std::uint8_t*>(from), from_pitch.row * kWidth);
  }
  // A short row is not worth starting a loop for.
  if (has_short_rows) {
    std::swap(rows, columns);
    std::swap(to_pitch.row, to_pitch.column);
    std::swap(from_pitch.row, from_pitch.column);
  }
  for (std::int64_t r = 0; r < rows; ++r) {
    CopyStridedAs(columns, to + (r * to_pitch.row), to_pitch.column, from + (r * from_pitch.row),
                  from_pitch.column);
  }
}

// Transposes a square of one 128-bit vector a side by interleaving its halves log2(side) times.
template <typename T>
HWY_INLINE void TransposeSquare(T* to, std::int64_t to_stride, const T* from,
                                std::int64_t from_stride) {
  if constexpr (sizeof(T) == 16) {
    *to = *from;
  } else {
    constexpr std::int64_t kSide = 16 / sizeof(T);
    const hn::Full128<T> d;
    hn::Vec128<T> lines[kSide];
    for (std::int64_t i = 0; i < kSide; ++i) lines[i] = hn::LoadU(d, from + (i * from_stride));
    for (std::int64_t round = 1; round < kSide; round *= 2) {
      hn::Vec128<T> mixed[kSide];
      for (std::int64_t i = 0; i < kSide / 2; ++i) {
        mixed[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + (kSide / 2)]);
        mixed[(2 * i) + 1] = hn::InterleaveUpper(d, lines[i], lines[i + (kSide / 2)]);
      }
      for (std::int64_t i = 0; i < kSide; ++i) lines[i] = mixed[i];
    }
    for (std::int64_t i = 0; i < kSide; ++i) hn::StoreU(lines[i], d, to + (i * to_stride));
  }
}

template <typename T>
void CopyTransposedAs(std::int64_t rows, std::int64_t columns, T* to, std::int64_t to_stride,
                      const T* from, std::int64_t from_stride, bool expects_next) {
  constexpr std::int64_t kSide = 16 / sizeof(T);
  // Two or three rows are quicker to deal out one by one.
  if (rows < std::max<std::int64_t>(kSide, 4) || columns < kSide)
    return CopyRectangleAs(rows, columns, to, {to_stride, 1}, from, {1, from_stride});
  // The last square along each side may overlap the one before.
  for (std::int64_t top = 0; top < rows; top += kSide) {
    const std::int64_t r = std::min(top, rows - kSide);
    for (std::int64_t i = top; i < r + kSide && expects_next && columns >= 16; ++i) {
      Prefetch(to + (i * to_stride) + columns, columns * sizeof(T));
      for (std::int64_t c = i * columns / rows; c < (i + 1) * columns / rows; ++c)
        Prefetch(from + ((columns + c) * from_stride), rows * sizeof(T));
    }
    const auto turn = [&](std::int64_t c) HWY_ATTR {
      TransposeSquare(to + (r * to_stride) + c, to_stride, from + (c * from_stride) + r,
                      from_stride);
    };
    for (std::int64_t c = 0; c + kSide < columns; c += kSide) turn(c);
    turn(columns - kSide);
  }
}

void CopyRectangle(std::int64_t width, std::int64_t rows, std::int64_t columns, void* to,
                   Pitch to_pitch, const void* from, Pitch from_pitch) {
  VisitWidth(width, [&]<typename T>(T) {
    CopyRectangleAs(rows, columns, static_cast<T*>(to), to_pitch, static_cast<const T*>(from),
                    from_pitch);
  });
}

void CopyTransposed(std::int64_t width, std::int64_t rows, std::int64_t columns, void* to,
                    std::int64_t to_stride, const void* from, std::int64_t from_stride,
                    bool expects_next) {
  VisitWidth(width, [&]<typename T>(T) {
    CopyTransposedAs(rows, columns, static_cast<T*>(to), to_stride, static_cast<const T*>(from),
                     from_stride, expects_next);
  });
}

const char* TargetName() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(StreamBytes);
HWY_EXPORT(CopyRectangle);
HWY_EXPORT(CopyTransposed);
HWY_EXPORT(TargetName);

void StreamBytes(void* to, const void* from, std::int64_t bytes) {
  HWY_DYNAMIC_DISPATCH(StreamBytes)(static_cast<std::uint8_t*>(to),
                                    static_cast<const std::uint8_t*>(from), bytes);
}

void FinishStreaming() { hwy::FlushStream(); }

void CopyRectangle(std::int64_t width, std::int64_t rows, std::int64_t columns, void* to,
                   Pitch to_pitch, const void* from, Pitch from_pitch) {
  HWY_DYNAMIC_DISPATCH(CopyRectangle)(width, rows, columns, to, to_pitch, from, from_pitch);
}

void CopyTransposed(std::int64_t width, std::int64_t rows, std::int64_t columns, void* to,
                    std::int64_t to_stride, const void* from, std::int64_t from_stride,
                    bool expects_next) {
  HWY_DYNAMIC_DISPATCH(CopyTransposed)(width, rows, columns, to, to_stride, from, from_stride,
                                       expects_next);
}

const char* SimdTargetName() { return HWY_DYNAMIC_DISPATCH(TargetName)(); }

}  // namespace tensoryard::cpu
#endif
