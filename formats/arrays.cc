#include "formats/arrays.h"

#include <algorithm>
#include <array>

#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

absl::Status WrongLength(const TensorType& type, std::string_view has) {
  return InvalidArgument("%v takes %d bytes, and it has %s", type, type.byte_size(), has);
}

template <typename Word>
void ReverseEach(std::span<std::byte> bytes) {
  for (std::byte* at = bytes.data(); at != bytes.data() + bytes.size(); at += sizeof(Word))
    std::reverse(at, at + sizeof(Word));
}

void SwapByteOrder(DType dtype, std::span<std::byte> bytes) {
  switch (ItemSize(ComponentType(dtype))) {
    case 2: return ReverseEach<std::uint16_t>(bytes);
    case 4: return ReverseEach<std::uint32_t>(bytes);
    case 8: return ReverseEach<std::uint64_t>(bytes);
    default: return;
  }
}

}  // namespace

InputArray InMemory(HostArray array) {
  InputArray input = {.type = array.type};
  input.fill = [array = std::move(array)](std::int64_t offset, std::span<std::byte> to) {
    std::ranges::copy(array.bytes().subspan(offset, to.size()), to.begin());
    return absl::OkStatus();
  };
  return input;
}

absl::StatusOr<InputArray> Streamed(std::shared_ptr<ByteSource> source,
                                    const StreamLayout& layout) {
  TY_RETURN_IF_ERROR(Validate(layout.type));
  const std::int64_t bytes = layout.type.byte_size();
  const std::int64_t present = source->remaining().value_or(bytes);
  if (present < bytes || (present > bytes && layout.ends_the_source)) {
    return WrongLength(layout.type, std::to_string(present));
  }
  auto fill = [source = std::move(source), layout, bytes, position = std::int64_t{0}](
                  std::int64_t offset, std::span<std::byte> to) mutable -> absl::Status {
    if (offset != position)
      return absl::AbortedError("the connection broke while it was being sent");
    TY_ASSIGN_OR_RETURN(const std::int64_t got, source->Read(to));
    position += got;
    if (got < std::ssize(to)) return WrongLength(layout.type, std::to_string(position));
    if (layout.big_endian) SwapByteOrder(layout.type.dtype, to);
    if (position < bytes || !layout.ends_the_source) return absl::OkStatus();
    // This is also when an archive compares its checksum.
    std::byte beyond{};
    TY_ASSIGN_OR_RETURN(const std::int64_t extra, source->Read({&beyond, 1}));
    return extra == 0 ? absl::OkStatus() : WrongLength(layout.type, "more");
  };
  return InputArray{
      .type = layout.type, .column_major = layout.column_major, .fill = std::move(fill)};
}

absl::Status SendAsText(const OutputArray& array, bool column_major,
                        absl::FunctionRef<void(const void*, std::int64_t, std::string&)> append,
                        absl::FunctionRef<absl::Status(std::string_view)> write) {
  const auto width = static_cast<std::size_t>(ItemSize(array.type.dtype));
  // A piece may start anywhere in an element, and at any address.
  alignas(16) std::array<std::byte, 16> element{};
  std::size_t filled = 0;
  std::int64_t index = 0;
  std::string text;
  const auto take = [&](std::span<const std::byte> piece) {
    text.clear();
    for (const std::byte byte : piece) {
      element[filled++] = byte;
      if (filled < width) continue;
      filled = 0;
      append(element.data(), index++, text);
    }
    return write(text);
  };
  return array.send(take, column_major);
}

}  // namespace tensoryard::formats
