// The C functions that make, read and compute on arrays.

#include <algorithm>

#include "client/c/boundary.h"
#include "client/c/handles.h"
#include "client/c/memory.h"
#include "client/c/options.h"
#include "client/c/values.h"

namespace tensoryard::c_client {
namespace {

using Results = absl::StatusOr<std::vector<client::Result>>;

// Calls an op or a program on C's operands.
absl::Status CallOn(
    const ty_session* session, std::string_view callee, int count, const ty_value* operands,
    std::span<ty_array*> results,
    absl::FunctionRef<Results(const client::Session&, const std::vector<client::Operand>&)> call) {
  TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
  return open.session.RepeatIfLost([&](const client::Session& each) -> absl::Status {
    TY_ASSIGN_OR_RETURN(const auto sent, Uploader(each, open.device).OperandsOf(count, operands));
    TY_ASSIGN_OR_RETURN(const std::vector<client::Result> given, call(each, sent));
    if (given.size() < results.size()) {
      return InvalidArgument("%s gives %d results, and %d were asked for", Quoted(callee),
                             given.size(), results.size());
    }
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = NewHandle(given[i].array);
    return absl::OkStatus();
  });
}

}  // namespace

extern "C" {

ty_status ty_put(ty_session* session, ty_value value, ty_array** array) {
  return Guarded([&]() -> absl::Status {
    TY_RETURN_IF_ERROR(ResultsAt(array).status());
    TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
    return open.session.RepeatIfLost([&](const client::Session& each) -> absl::Status {
      TY_ASSIGN_OR_RETURN(client::Array made, Uploader(each, open.device).ArrayOf(value));
      *array = NewHandle(std::move(made));
      return absl::OkStatus();
    });
  });
}

ty_status ty_get(const ty_array* array, ty_value memory) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const client::Array found, Find(array));
    TY_ASSIGN_OR_RETURN(const Memory to, Memory::From(memory));
    return to.Get(found);
  });
}

ty_status ty_copy_handle(const ty_array* array, ty_array** copy) {
  return Guarded([&]() -> absl::Status {
    TY_RETURN_IF_ERROR(ResultsAt(copy).status());
    TY_ASSIGN_OR_RETURN(const client::Array found, Find(array));
    *copy = NewHandle(found);
    return absl::OkStatus();
  });
}

void ty_free(ty_array* array) { Release(array); }

ty_status ty_describe(const ty_array* array, ty_dtype* dtype, int* rank, int64_t* shape) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const client::Array found, Find(array));
    TY_ASSIGN_OR_RETURN(const TensorType type, found.Type());
    if (dtype != nullptr) *dtype = static_cast<ty_dtype>(type.dtype);
    if (rank != nullptr) *rank = type.rank();
    if (shape != nullptr) std::ranges::copy(type.shape, shape);
    return absl::OkStatus();
  });
}

uint64_t ty_array_version(const ty_array* array) {
  std::uint64_t version = 0;
  Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const client::Array found, Find(array));
    version = found.version();
    return absl::OkStatus();
  });
  return version;
}

ty_status ty_index(const ty_array* array, int count, const ty_slice* index, ty_array** part) {
  return Guarded([&]() -> absl::Status {
    TY_RETURN_IF_ERROR(ResultsAt(part).status());
    TY_ASSIGN_OR_RETURN(const client::Array found, Find(array));
    TY_ASSIGN_OR_RETURN(const auto slices, IndexFrom(count, index));
    TY_ASSIGN_OR_RETURN(client::Array view, client::Index(found, slices));
    *part = NewHandle(std::move(view));
    return absl::OkStatus();
  });
}

ty_status ty_call(ty_session* session, const char* op, int operand_count, const ty_value* operands,
                  const ty_option* attributes, int result_count, ty_array** results) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const auto places, ResultsAt(results, result_count));
    TY_ASSIGN_OR_RETURN(const std::string_view name, TextFrom(op, "op"));
    TY_ASSIGN_OR_RETURN(const Attributes settings, AttributesFrom(attributes));
    return CallOn(
        session, name, operand_count, operands, places,
        [&](const auto& each, const auto& sent) { return each.Call(name, sent, settings); });
  });
}

ty_status ty_call_program(ty_session* session, const char* name, int operand_count,
                          const ty_value* operands, int result_count, ty_array** results) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const auto places, ResultsAt(results, result_count));
    TY_ASSIGN_OR_RETURN(const std::string_view program, TextFrom(name, "name"));
    return CallOn(
        session, program, operand_count, operands, places,
        [&](const auto& each, const auto& sent) { return each.CallProgram(program, sent); });
  });
}

}  // extern "C"

}  // namespace tensoryard::c_client
