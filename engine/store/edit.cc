#include "engine/store/edit.h"

#include <algorithm>
#include <cmath>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/memory/executor.h"

namespace tensoryard {
namespace {

// An append joins the last chunk while both fit in this. So many small ones make few chunks, and
// each still costs a bounded amount beyond its own rows.
constexpr std::int64_t kSmallChunkBytes = 64 * kKiB;

// A small view would keep all of its buffer alive for as long as the name lasts.
absl::StatusOr<Tensor> Detached(const Tensor& tensor, Streams& streams) {
  if (tensor.buffer()->bytes() <= 2 * tensor.byte_size()) return tensor;
  const bool on_host = tensor.host_data() != nullptr;
  TY_ASSIGN_OR_RETURN(const Executor executor,
                      Executor::Create(streams, on_host ? Placement::kHost : tensor.placement()));
  TY_ASSIGN_OR_RETURN(const Tensor copy, executor.Copy(tensor, tensor.dtype()));
  return copy.PlacedOn(tensor.placement());
}

absl::StatusOr<Edit> Replacing(const Change& change, const Tensor& tensor, Streams& streams) {
  Edit edit = {
      .info = {.name = change.name, .type = tensor.type(), .placement = tensor.placement()}};
  TY_ASSIGN_OR_RETURN(edit.added, Detached(tensor, streams));
  return edit;
}

absl::Status CheckAppendable(const TensorType& stored, const TensorType& rows) {
  if (stored.dtype != rows.dtype)
    return TypeError("it holds %v, and the rows are %v", stored, rows);
  if (stored.rank() != rows.rank() ||
      !std::equal(rows.shape.begin() + 1, rows.shape.end(), stored.shape.begin() + 1)) {
    return InvalidArgument("it holds %v, and the rows are %v; only axis 0 may differ", stored,
                           rows);
  }
  return absl::OkStatus();
}

absl::StatusOr<Edit> PlanAppend(const Change& change, const Tensor& rows,
                                std::optional<Existing>& existing, Streams& streams) {
  if (rows.rank() == 0) return InvalidArgument("needs rows along axis 0, got a scalar");
  const std::int64_t count = rows.shape()[0];
  const std::int64_t most = change.keep_last.value_or(std::numeric_limits<std::int64_t>::max());
  const Tensor wanted = RowRange(rows, count - std::min(count, most), count);
  if (!existing) return Replacing(change, wanted, streams);

  TY_RETURN_IF_ERROR(CheckAppendable(existing->info.type, rows.type()));
  Edit edit = {.info = existing->info};
  const std::int64_t before = edit.info.type.shape[0];
  edit.info.type.shape[0] = std::min(before + count, most);
  TY_RETURN_IF_ERROR(Validate(edit.info.type));
  edit.end_kept = before;
  edit.first_kept = before - (edit.info.type.shape[0] - wanted.shape()[0]);
  TY_ASSIGN_OR_RETURN(Tensor added, Detached(wanted, streams));
  if (edit.info.placement == Placement::kHost) {
    TY_RETURN_IF_ERROR(added.Acquire(Placement::kHost, streams).status());
  }

  Contents& tail = existing->rows;
  if ((tail.rows() * RowBytes(rows.type())) + added.byte_size() <= kSmallChunkBytes) {
    edit.end_kept -= tail.rows();
    tail.Keep(std::max<std::int64_t>(edit.first_kept - edit.end_kept, 0), tail.rows());
    edit.first_kept = std::min(edit.first_kept, edit.end_kept);
    tail.Add({.rows = added.shape()[0]}, added);
    TY_ASSIGN_OR_RETURN(added, tail.Join(edit.info, streams));
  }
  edit.added = std::move(added);
  return edit;
}

absl::Status CheckAlpha(Complex<double> alpha, DType dtype) {
  if (dtype == DType::kBool) return TypeError("cannot add up bools");
  if (alpha.imag != 0 && !IsComplex(dtype))
    return TypeError("alpha is complex, and it holds %v", dtype);
  if (IsIntegerOrBool(dtype) &&
      (alpha.real != std::trunc(alpha.real) || std::abs(alpha.real) >= 0x1p53)) {
    return TypeError("it holds %v, so alpha must be an integer below 2^53, got %g", dtype,
                     alpha.real);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Scaled(const Executor& executor, const Tensor& x, Complex<double> alpha,
                              DType dtype) {
  TY_ASSIGN_OR_RETURN(Tensor converted, x.dtype() == dtype ? x : executor.Copy(x, dtype));
  if (alpha == Complex<double>{1, 0}) return converted;
  TY_ASSIGN_OR_RETURN(const Tensor factor, executor.OnHost().Allocate({.dtype = dtype}));
  if (IsIntegerOrBool(dtype)) {
    StoreAs(dtype, factor.host_data(), 0, static_cast<std::int64_t>(alpha.real));
  } else {
    StoreAs(dtype, factor.host_data(), 0, alpha);
  }
  return executor.Binary(ScalarFunction::kMultiply, converted, factor.BroadcastTo(x.shape()));
}

absl::StatusOr<Edit> PlanAccumulate(const Change& change, const Tensor& x,
                                    std::optional<Existing>& existing, Streams& streams) {
  const TensorType& type = existing ? existing->info.type : x.type();
  if (type.shape != x.shape()) return InvalidArgument("it holds %v, got %v", type, x.type());
  if (Promote(type.dtype, x.dtype()) != type.dtype) {
    return TypeError("it holds %v, which cannot take %v without loss", type.dtype, x.dtype());
  }
  TY_RETURN_IF_ERROR(CheckAlpha(change.alpha, type.dtype));
  TY_ASSIGN_OR_RETURN(
      const Executor executor,
      Executor::Create(streams, existing ? existing->info.placement : x.placement()));
  // A narrow float rounds once.
  const bool widens = IsNarrowFloat(type.dtype) && change.alpha != Complex<double>{1, 0};
  const DType working = widens ? DType::kFloat32 : type.dtype;
  TY_ASSIGN_OR_RETURN(Tensor sum, Scaled(executor, x, change.alpha, working));
  if (existing) {
    TY_ASSIGN_OR_RETURN(Tensor old, existing->rows.Join(existing->info, streams));
    TY_ASSIGN_OR_RETURN(old, Scaled(executor, old, {1, 0}, working));
    TY_ASSIGN_OR_RETURN(sum, executor.Binary(ScalarFunction::kAdd, old, sum));
  }
  TY_ASSIGN_OR_RETURN(sum, Scaled(executor, sum, {1, 0}, type.dtype));
  return Replacing(change, sum, streams);
}

absl::Status CheckVersion(const Change& change, const std::optional<Existing>& existing) {
  const std::uint64_t actual = existing ? existing->info.version : 0;
  if (change.if_version.value_or(actual) == actual) return absl::OkStatus();
  const std::string found =
      existing ? absl::StrFormat("is at version %d", actual) : "does not exist";
  return WithKind(
      absl::AbortedError(absl::StrFormat("%s %s, and if_version is %d", Quoted(change.name), found,
                                         change.if_version.value_or(0))),
      ErrorKind::kVersionConflict);
}

}  // namespace

absl::StatusOr<Edit> PlanEdit(const Change& change, const Tensor* operand,
                              std::optional<Existing> existing, Streams& streams) {
  TY_RETURN_IF_ERROR(CheckVersion(change, existing));
  const auto doing = [&](std::string_view verb, absl::StatusOr<Edit> edit) -> absl::StatusOr<Edit> {
    if (edit.ok()) return edit;
    return WithContext(absl::StrFormat("%s %s", verb, Quoted(change.name)), edit.status());
  };
  switch (change.kind) {
    case Change::Kind::kStore: return doing("store", Replacing(change, *operand, streams));
    case Change::Kind::kAppend:
      return doing("append to", PlanAppend(change, *operand, existing, streams));
    case Change::Kind::kAccumulate:
      return doing("accumulate into", PlanAccumulate(change, *operand, existing, streams));
    case Change::Kind::kDelete: break;
  }
  if (!existing) return NoSuchName(change.name);
  return Edit{.info = existing->info, .deletes = true};
}

}  // namespace tensoryard
