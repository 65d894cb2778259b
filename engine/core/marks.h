#pragma once

// A name that holds a quantized or a sparse matrix is a tensor of bytes, whose attrs begin with a
// *mark* that says how to read them, such as {"tensoryard.quantized":[8,64,384]. It has no spaces.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensoryard {

inline constexpr std::string_view kQuantizedMark = "tensoryard.quantized";
inline constexpr std::string_view kSparseMark = "tensoryard.sparse";

// Returns the mark that the attrs begin with, as a JSON object by itself, or an empty string. A
// mark is short, so every reply about the name can carry it.
std::string MarkOf(std::string_view attrs);

// Returns the numbers of the mark, or none unless the attrs begin with a mark that has this key.
std::vector<std::int64_t> MarkedNumbers(std::string_view attrs, std::string_view key);

bool IsQuantized(std::string_view attrs);
// Returns "a plain tensor", "a sparse matrix", or such as "a quantized matrix (bits=8, group=64,
// columns=384)". Two tensors with the same description are read in the same way.
std::string DescribeMark(std::string_view attrs);

// For both, `attrs` is a JSON object or empty. WithoutMark returns an empty string if the attrs
// held only the mark.
std::string WithMark(std::string_view attrs, std::string_view key,
                     std::span<const std::int64_t> numbers);
std::string WithoutMark(std::string_view attrs);

}  // namespace tensoryard
