#include <cstring>

#include "client/connection.h"

namespace tensoryard::client {
namespace {

// Tensors up to this size come back in the Run stream.
constexpr std::int64_t kInlineReadBytes = 256 * kKiB;

absl::StatusOr<v1::Reply> Read(Connection& connection, std::uint64_t handle,
                               std::int64_t max_bytes) {
  return connection.pipeline().Request([&](v1::Command& command) {
    command.mutable_read()->set_handle(handle);
    command.mutable_read()->set_max_bytes(max_bytes);
  });
}

absl::StatusOr<std::vector<Result>> CallInTheirSession(std::string_view op,
                                                       std::span<const Operand> operands,
                                                       const Attributes& attributes) {
  if (operands.empty()) return InvalidArgument("%s: needs at least one operand", op);
  for (const Operand& operand : operands) {
    if (operand.array() != nullptr)
      return Connection::Of(*operand.array()).Call(op, operands, attributes);
  }
  return InvalidArgument("%s: at least one operand must be an array", op);
}

}  // namespace

absl::StatusOr<TensorType> Array::Type() const {
  if (state_->type) return *state_->type;
  TY_RETURN_IF_ERROR(Connection::CheckNotForked());
  TY_ASSIGN_OR_RETURN(const v1::Reply reply, Read(*state_->connection, state_->handle, 0));
  return wire::FromWire(reply.type());
}

std::uint64_t Array::version() const { return state_->version; }

absl::StatusOr<HostArray> Array::Get() const {
  TY_ASSIGN_OR_RETURN(TensorType type, Type());
  TY_ASSIGN_OR_RETURN(HostArray array, HostArray::Allocate(std::move(type)));
  TY_RETURN_IF_ERROR(GetInto(array.bytes()));
  return array;
}

absl::Status Array::GetInto(std::span<std::byte> to) const {
  TY_ASSIGN_OR_RETURN(const TensorType type, Type());
  if (std::ssize(to) != type.byte_size()) {
    return InvalidArgument("%v takes %d bytes, got room for %d", type, type.byte_size(), to.size());
  }
  return GetPieces([&](std::span<const std::byte> piece) {
    std::memcpy(to.data(), piece.data(), piece.size());
    to = to.subspan(piece.size());
    return absl::OkStatus();
  });
}

absl::Status Array::GetPieces(
    absl::FunctionRef<absl::Status(std::span<const std::byte>)> sink) const {
  TY_RETURN_IF_ERROR(Connection::CheckNotForked());
  TY_ASSIGN_OR_RETURN(const TensorType type, Type());
  Connection& connection = *state_->connection;
  std::int64_t missing = type.byte_size();
  const auto counted = [&](std::span<const std::byte> piece) {
    missing -= std::ssize(piece);
    return missing < 0 || piece.empty() ? absl::OkStatus() : sink(piece);
  };
  if (missing <= kInlineReadBytes) {
    TY_ASSIGN_OR_RETURN(const v1::Reply reply, Read(connection, state_->handle, kInlineReadBytes));
    TY_RETURN_IF_ERROR(counted(std::as_bytes(std::span(reply.tensor().data()))));
  } else {
    TY_RETURN_IF_ERROR(connection.pipeline().CheckOpen());
    v1::DownloadRequest source;
    source.set_handle(state_->handle);
    TY_ASSIGN_OR_RETURN(*source.mutable_session(), connection.pipeline().Flush());
    const auto fetch_the_rest = [&] {
      source.set_first_element(type.element_count() - (missing / ItemSize(type.dtype)));
      return connection.transfers().Download(source, missing, counted);
    };
    const absl::Status status = connection.link().Persist(fetch_the_rest, [&] { return missing; });
    // It may be the session that the server did not find.
    if (absl::IsNotFound(status)) TY_RETURN_IF_ERROR(connection.pipeline().Ping());
    TY_RETURN_IF_ERROR(status);
  }
  if (missing == 0) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("the server sent %d bytes for %v", type.byte_size() - missing, type));
}

absl::StatusOr<std::vector<Result>> Call(std::string_view op, std::span<const Array> operands,
                                         const Attributes& attributes) {
  return CallInTheirSession(op, absl::InlinedVector<Operand, 4>(operands.begin(), operands.end()),
                            attributes);
}

absl::StatusOr<std::vector<Result>> Call(std::string_view op,
                                         std::initializer_list<Operand> operands,
                                         const Attributes& attributes) {
  return CallInTheirSession(op, operands, attributes);
}

}  // namespace tensoryard::client
