#pragma once

// The bytes of a quantized matrix, and the arithmetic on them that both devices share. A block is a
// BlockScaling and then the codes of one group, padded with zeros to whole runs. An 8-bit code is a
// byte. Of a run of 4-bit codes, byte j has code j in its low half and code j + 8 in its high half.

#include <cmath>
#include <cstdint>

#include "engine/backend/quantized_args.h"
#include "engine/core/sizes.h"

namespace tensoryard {

inline constexpr int kRunCodes = 16;
inline constexpr int kHalfRun = kRunCodes / 2;

// A code stands for `code * scale + offset`, rounded once.
struct BlockScaling {
  float scale;
  float offset;
};

// The sizes that follow from a matrix's extents.
struct BlockLayout {
  TY_HOST_DEVICE explicit BlockLayout(const QuantizedMatrix& matrix)
      : groups(CeilDiv(matrix.columns, matrix.group)),
        codes(RoundUp(matrix.group, kRunCodes)),
        bytes(static_cast<std::int64_t>(sizeof(BlockScaling)) + (codes * matrix.bits / 8)) {}

  std::int64_t groups;  // The number of groups in a row.
  std::int64_t codes;   // The number of codes in a block, including padding.
  std::int64_t bytes;   // The size of a block.
};

// Where the group of one block lies among the row-major elements of the matrix.
struct GroupPlace {
  TY_HOST_DEVICE GroupPlace(const QuantizedMatrix& matrix, const BlockLayout& layout,
                            std::int64_t block) {
    const std::int64_t column = block % layout.groups * matrix.group;
    first = (block / layout.groups * matrix.columns) + column;
    count = matrix.columns - column < matrix.group ? matrix.columns - column : matrix.group;
  }

  std::int64_t first;
  std::int64_t count;
};

TY_HOST_DEVICE BlockScaling ScalingOf(const std::byte* block) {
  return *reinterpret_cast<const BlockScaling*>(block);
}

TY_HOST_DEVICE const std::uint8_t* CodesOf(const std::byte* block) {
  return reinterpret_cast<const std::uint8_t*>(block + sizeof(BlockScaling));
}

// The value that code `index` of a block stands for.
TY_HOST_DEVICE float DecodedValue(const std::byte* block, int bits, std::int64_t index) {
  const std::uint8_t* codes = CodesOf(block);
  int code = 0;
  if (bits == 8) {
    code = codes[index];
  } else {
    const int pair = codes[(index / kRunCodes * kHalfRun) + (index % kHalfRun)];
    code = index % kRunCodes < kHalfRun ? pair & 15 : pair >> 4;
  }
  const BlockScaling scaling = ScalingOf(block);
  return fmaf(static_cast<float>(code), scaling.scale, scaling.offset);
}

// Returns the scaling that maps codes 0 to `top` onto the range from `low` to `high`. The scale is
// rounded down, so that the top code cannot stand for more than `high`, which might overflow.
TY_HOST_DEVICE BlockScaling ScalingBetween(float low, float high, int top) {
  const double exact = (static_cast<double>(high) - low) / top;
  const auto nearest = static_cast<float>(exact);
  // Adding zero turns -0 into 0, so the bytes do not depend on which zero was found first.
  return {(nearest > exact ? nextafterf(nearest, 0.0F) : nearest) + 0.0F, low + 0.0F};
}

// Writes a whole block for `count` finite values, whose minimum and maximum are `low` and `high`.
TY_HOST_DEVICE void WriteBlock(const float* values, std::int64_t count, float low, float high,
                               int bits, std::int64_t padded_count, std::byte* block) {
  const int top = (1 << bits) - 1;
  const BlockScaling scaling = ScalingBetween(low, high, top);
  *reinterpret_cast<BlockScaling*>(block) = scaling;
  const double inverse = scaling.scale > 0 ? 1.0 / scaling.scale : 0.0;
  auto* out = reinterpret_cast<std::uint8_t*>(block + sizeof(BlockScaling));
  for (std::int64_t first = 0; first < padded_count; first += kRunCodes) {
    float run[kRunCodes];
    if (first + kRunCodes <= count) {
      for (int j = 0; j < kRunCodes; ++j) run[j] = values[first + j];
    } else {
      for (int j = 0; j < kRunCodes; ++j) run[j] = first + j < count ? values[first + j] : low;
    }
    int codes[kRunCodes];
    for (int j = 0; j < kRunCodes; ++j) {
      // Rounding down a subnormal scale at most halves it, so this fits in an int.
      const double halfway_up = ((static_cast<double>(run[j]) - low) * inverse) + 0.5;
      const auto code = static_cast<int>(halfway_up);
      codes[j] = code < top ? code : top;
    }
    if (bits == 8) {
      for (int j = 0; j < kRunCodes; ++j) out[first + j] = static_cast<std::uint8_t>(codes[j]);
    } else {
      for (int j = 0; j < kHalfRun; ++j)
        out[(first / 2) + j] = static_cast<std::uint8_t>(codes[j] | (codes[j + kHalfRun] << 4));
    }
  }
}

}  // namespace tensoryard
