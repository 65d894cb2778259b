#include "server/messages/tensor_messages.h"

#include <cstring>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/memory/gather.h"
#include "wire/conversions.h"

namespace tensoryard::server {

absl::StatusOr<TensorType> InlineType(const v1::Tensor& tensor) {
  const bool has_values = !tensor.values().empty();
  if (has_values && !tensor.data().empty()) {
    return InvalidArgument("an inline tensor has both data and values");
  }
  const bool defaults = tensor.dtype() == v1::DTYPE_UNSPECIFIED && tensor.data().empty();
  TY_ASSIGN_OR_RETURN(TensorType type, wire::FromWire(defaults ? v1::DTYPE_FLOAT64 : tensor.dtype(),
                                                      tensor.shape()));
  if (!tensor.data().empty()) {
    if (std::ssize(tensor.data()) == type.byte_size()) return type;
    return InvalidArgument("%v takes %d bytes, and the inline tensor has %d", type,
                           type.byte_size(), tensor.data().size());
  }
  const std::int64_t parts = ComponentCount(type.dtype);
  if (type.shape.empty()) type.shape = {CeilDiv(tensor.values_size(), parts)};
  if (tensor.values_size() == type.element_count() * parts) return type;
  return InvalidArgument("%v takes %d values, and the inline tensor has %d", type,
                         type.element_count() * parts, tensor.values_size());
}

void CopyInlineElements(const v1::Tensor& tensor, const TensorType& type, void* to) {
  std::ranges::copy(tensor.data(), static_cast<char*>(to));
  for (int i = 0; i < tensor.values_size(); ++i)
    StoreAs(ComponentType(type.dtype), to, i, tensor.values(i));
}

ValuePtr WriteInline(State& state, Session& session, v1::Tensor tensor, std::string_view device) {
  const absl::StatusOr<Placement> placement = ParsePlacement(device, state.engine.accelerator());
  if (!placement.ok()) return session.Refuse(placement.status());
  const absl::StatusOr<TensorType> type = InlineType(tensor);
  if (!type.ok()) return session.Refuse(type.status());
  state.bytes_received += type->byte_size();

  std::string bytes = std::exchange(*tensor.mutable_data(), {});
  if (!tensor.values().empty()) {
    bytes.resize(type->byte_size());
    CopyInlineElements(tensor, *type, bytes.data());
  }
  return session.Write(*type, *placement, std::move(bytes));
}

ValuePtr WriteScalar(Session& session, const v1::Scalar& scalar) {
  const absl::StatusOr<DType> dtype = wire::FromWire(scalar.dtype());
  if (!dtype.ok()) return FailedValue(dtype.status());
  if (std::ssize(scalar.data()) != ItemSize(*dtype)) {
    return FailedValue(InvalidArgument("a scalar of %v takes %d bytes, got %d", *dtype,
                                       ItemSize(*dtype), scalar.data().size()));
  }
  return session.Write({.dtype = *dtype}, Placement::kHost, scalar.data());
}

absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(Session& session, const v1::TensorType& type,
                                                    std::string_view device) {
  TY_ASSIGN_OR_RETURN(const Placement placement,
                      ParsePlacement(device, session.engine().accelerator()));
  TY_ASSIGN_OR_RETURN(TensorType checked, wire::FromWire(type));
  return session.BeginUpload(std::move(checked), placement);
}

ValuePtr LoadNamed(Session& session, const std::string& name) {
  if (absl::Status valid = CheckName(name); !valid.ok()) return FailedValue(std::move(valid));
  if (absl::Status room = session.queue().CheckNotOverrun(); !room.ok())
    return FailedValue(std::move(room));
  auto value = std::make_shared<Value>();
  session.Load({{.name = name}}, {value}, nullptr);
  return value;
}

absl::Status CopyOut(State& state, const Tensor& tensor, std::int64_t first, std::int64_t count,
                     void* to) {
  if (count == 0) return absl::OkStatus();
  const std::int64_t width = ItemSize(tensor.dtype());
  if (tensor.is_dense()) {
    std::memcpy(to, tensor.host_data() + (first * width), count * width);
    return absl::OkStatus();
  }
  TY_ASSIGN_OR_RETURN(const StreamLease host,
                      state.engine.host().LeaseStream(state.tenant.account));
  return Gather(tensor, first, count, static_cast<std::byte*>(to), *host);
}

const std::string& DeviceName(const Engine& engine, Placement placement) {
  return placement == Placement::kHost ? engine.host().name() : engine.accelerator()->name();
}

}  // namespace tensoryard::server
