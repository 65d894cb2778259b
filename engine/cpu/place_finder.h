#pragma once

// Finds where values belong in a sorted vector.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "engine/backend/device.h"
#include "engine/backend/scalar_math.h"
#include "engine/backend/thresholds.h"
#include "engine/core/status.h"

namespace tensoryard::cpu {

// The most values that one call of PlaceFinder::Find takes.
inline constexpr std::int64_t kPlacedBlock = 1024;

// A value's place is before equal values, or with kRight after them. NaN comes after everything.
//
// Where there are many searches, a *guide* cuts the vector's range into equal cells, and says how
// many of its elements lie before each. One comparison then places most values, and the rest are
// found by bisection. The places are the same either way.
template <typename T, bool kRight>
class PlaceFinder {
 public:
  // `sorted` is not empty. If it is not in order, the places are wrong but stay in range.
  explicit PlaceFinder(std::span<const T> sorted) : sorted_(sorted) {}

  // Makes the guide, if that pays for this many searches.
  absl::Status Expect(std::int64_t searches, Stream& stream) {
    const std::int64_t length = std::ssize(sorted_);
    if (searches < std::max(length, Threshold(1024, 16)) || length > kLongestGuided)
      return absl::OkStatus();
    const std::int64_t cells =
        std::clamp(searches / 2, 2 * length, std::max<std::int64_t>(4 * length, 4096));
    origin_ = static_cast<double>(sorted_.front());
    last_cell_ = static_cast<double>(cells - 1);
    scale_ = last_cell_ / (static_cast<double>(sorted_.back()) - origin_);
    const auto is_disordered = [](T a, T b) { return !(a <= b); };
    if (!std::isnormal(scale_) ||
        std::ranges::adjacent_find(sorted_, is_disordered) != sorted_.end())
      return absl::OkStatus();
    TY_ASSIGN_OR_RETURN(guide_, stream.device().Allocate((cells + 1) * 4, stream));
    const std::span before(reinterpret_cast<std::int32_t*>(guide_.get()), cells + 1);
    std::ranges::fill(before, 0);
    // The last element is left out, so that every entry is the index of an element.
    for (std::int32_t i = 0; i + 1 < length; ++i) {
      const std::int32_t cell = CellOf(sorted_[i]);
      before[cell + 1] = i + 1;
      has_crowded_cells_ |= cell == CellOf(sorted_[i + 1]);
    }
    for (std::int64_t cell = 1; cell <= cells; ++cell)
      before[cell] = std::max(before[cell], before[cell - 1]);
    return absl::OkStatus();
  }

  // Thread-safe.
  void Find(std::span<const T> wanted, std::int64_t* places) const {
    int unplaced[kPlacedBlock];
    if (guide_ != nullptr) {
      const std::int64_t count = PlaceByGuide(wanted, places, unplaced);
      return Bisect(sorted_, wanted, std::span(unplaced, count), places);
    }
    constexpr std::int64_t kStretch = 256;
    for (int i = 0; i < std::ssize(wanted); ++i) unplaced[i] = i;
    for (std::int64_t first = 0; first < std::ssize(wanted); first += kStretch) {
      const std::int64_t count = std::min(kStretch, std::ssize(wanted) - first);
      Bisect(PartWithPlacesOf(wanted.subspan(first, count)), wanted,
             std::span(unplaced + first, count), places);
    }
  }

 private:
  // Making the guide cannot be cancelled, so it must not take long.
  static constexpr std::int64_t kLongestGuided = 8 * kMiB;
  // Bisections that run in lockstep overlap their cache misses, and have no branch to predict.
  static constexpr std::int64_t kAtOnce = 16;

  // Whether the value's place is after the element. That is so if either is NaN.
  static bool GoesAfter(T value, T element) {
    return kRight ? !(value < element) : !(value <= element);
  }

  // A greater value never has an earlier cell, whatever the rounding. NaN has the last.
  std::int32_t CellOf(T value) const {
    const double cell = (static_cast<double>(value) - origin_) * scale_;
    return static_cast<std::int32_t>(std::max(0.0, std::min(last_cell_, cell)));
  }

  // Lists the values that lie further into a crowded cell, and returns their number.
  std::int64_t PlaceByGuide(std::span<const T> wanted, std::int64_t* __restrict places,
                            int* __restrict unplaced) const {
    const auto* const before = reinterpret_cast<const std::int32_t*>(guide_.get());
    const T* const sorted = sorted_.data();
    std::int32_t cells[kPlacedBlock];
    for (std::size_t i = 0; i < wanted.size(); ++i) cells[i] = CellOf(wanted[i]);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::int64_t next = before[cells[i]];
      places[i] = next + std::int64_t{GoesAfter(wanted[i], sorted[next])};
    }
    if (!has_crowded_cells_) return 0;
    const std::int64_t last = std::ssize(sorted_) - 1;
    std::int64_t count = 0;
    for (int i = 0; i < std::ssize(wanted); ++i) {
      unplaced[count] = i;
      count += (places[i] <= last) & GoesAfter(wanted[i], sorted[std::min(places[i], last)]);
    }
    return count;
  }

  // Takes the first steps of a bisection, for as long as all the wanted values would take the same
  // ones, and returns what is left to search. That is little if they are a stretch of a rising or
  // falling series.
  std::span<const T> PartWithPlacesOf(std::span<const T> wanted) const {
    std::span<const T> part = sorted_;
    const T least = std::min(wanted.front(), wanted.back());
    const T largest = std::max(wanted.front(), wanted.back());
    if (!std::ranges::all_of(wanted, [=](T value) { return least <= value && value <= largest; }))
      return part;
    while (!part.empty()) {
      const std::size_t half = (part.size() + 1) / 2;
      const bool all_follow = part[half - 1] < least;
      if (!all_follow && part[half - 1] <= largest) break;
      part = part.subspan(all_follow ? half : 0, part.size() - half);
    }
    return part;
  }

  // Places the chosen ones of the wanted values, which belong in this part of the vector.
  void Bisect(std::span<const T> part, std::span<const T> wanted, std::span<const int> chosen,
              std::int64_t* places) const {
    const std::int64_t count = std::ssize(chosen);
    // NaN is dealt with last, so that the loop needs one comparison.
    const auto comes_before = [](T element, T key) {
      return kRight ? element <= key : element < key;
    };
    for (std::int64_t first = 0; first < count; first += kAtOnce) {
      T keys[kAtOnce];
      std::int64_t found[kAtOnce] = {};
      for (std::int64_t k = 0; k < kAtOnce; ++k)
        keys[k] = wanted[chosen[std::min(first + k, count - 1)]];
      for (std::int64_t left = std::ssize(part); left > 0;) {
        const std::int64_t half = (left + 1) / 2;
#pragma GCC unroll 16
        for (std::int64_t k = 0; k < kAtOnce; ++k)
          found[k] += half & -std::int64_t{comes_before(part[found[k] + half - 1], keys[k])};
        left -= half;
      }
      for (std::int64_t k = 0; k < std::min(kAtOnce, count - first); ++k) {
        places[chosen[first + k]] =
            scalar::IsNan(keys[k]) ? PlaceOfNan() : found[k] + (part.data() - sorted_.data());
      }
    }
  }

  std::int64_t PlaceOfNan() const {
    const auto comes_before = [](T element) { return kRight || !scalar::IsNan(element); };
    return std::ranges::partition_point(sorted_, comes_before) - sorted_.begin();
  }

  const std::span<const T> sorted_;
  // An int32 for each cell, or null if there is no guide.
  Block guide_;
  double origin_ = 0;
  double scale_ = 0;  // In cells for each unit of the values.
  double last_cell_ = 0;
  // Whether any cell has several elements.
  bool has_crowded_cells_ = false;
};

}  // namespace tensoryard::cpu
