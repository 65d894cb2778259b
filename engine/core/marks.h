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

// The mark of a name's attrs, as a JSON object by itself, or nothing. It is short, so every answer
// about the name can have it.
std::string MarkOf(std::string_view attrs);

// The numbers of the mark, if the attrs begin with one that has this key. Otherwise none.
std::vector<std::int64_t> MarkedNumbers(std::string_view attrs, std::string_view key);

bool IsQuantized(std::string_view attrs);
// All that a reader of the bytes must know: "a plain tensor", "a sparse matrix", whose bytes say
// the rest, or such as "a quantized matrix (bits=8, group=64, columns=384)".
std::string DescribeMark(std::string_view attrs);

// These two take a JSON object or nothing. The second gives nothing if only the mark was there.
std::string WithMark(std::string_view attrs, std::string_view key,
                     std::span<const std::int64_t> numbers);
std::string WithoutMark(std::string_view attrs);

}  // namespace tensoryard
