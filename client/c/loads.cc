// The C functions that read and list names.

#include <algorithm>
#include <memory>

#include "client/c/boundary.h"
#include "client/c/handles.h"
#include "client/c/memory.h"
#include "client/c/values.h"

struct ty_listing {  // NOLINT(readability-identifier-naming): The C header names it.
  ty_listing() = default;
  ty_listing(const ty_listing&) = delete;
  ty_listing& operator=(const ty_listing&) = delete;
  ~ty_listing() { std::ranges::for_each(arrays, ty_free); }

  // The entries point into the tensors. There are no arrays unless the names were loaded.
  std::vector<tensoryard::client::StoredTensor> tensors;
  std::vector<ty_array*> arrays;
  std::vector<ty_entry> entries;
};

namespace tensoryard::c_client {
namespace {

double UnixSeconds(std::chrono::system_clock::time_point time) {
  return std::chrono::duration<double>(time.time_since_epoch()).count();
}

ty_entry EntryFor(const client::StoredTensor& tensor, const ty_array* array) {
  return {.name = tensor.name.c_str(),
          .dtype = static_cast<ty_dtype>(tensor.type.dtype),
          .rank = tensor.type.rank(),
          .shape = tensor.type.shape.data(),
          .version = tensor.version,
          .device = tensor.device.c_str(),
          .attrs = tensor.attrs.c_str(),
          .modified = UnixSeconds(tensor.stored_at),
          .expires = tensor.expires_at ? UnixSeconds(*tensor.expires_at) : 0,
          .array = array};
}

// `fill` gives the listing its tensors and its arrays.
ty_status MakeListing(
    const ty_session* session, const char* prefix, ty_listing** result,
    absl::FunctionRef<absl::Status(const client::Session&, std::string_view, ty_listing&)> fill) {
  return Guarded([&]() -> absl::Status {
    TY_RETURN_IF_ERROR(ResultsAt(result).status());
    TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
    TY_ASSIGN_OR_RETURN(const std::string_view text, TextFrom(prefix, "prefix"));
    auto listing = std::make_unique<ty_listing>();
    TY_RETURN_IF_ERROR(fill(open.session, text, *listing));
    for (std::size_t i = 0; i < listing->tensors.size(); ++i) {
      listing->entries.push_back(
          EntryFor(listing->tensors[i], listing->arrays.empty() ? nullptr : listing->arrays[i]));
    }
    *result = listing.release();
    return absl::OkStatus();
  });
}

}  // namespace

extern "C" {

ty_status ty_load_group(ty_session* session, int count, const char* const* names,
                        const uint64_t* after, double timeout, ty_array** arrays) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const auto places, ResultsAt(arrays, count));
    TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
    TY_ASSIGN_OR_RETURN(const auto given, ListFrom(names, count, "names"));
    if (!(timeout >= 0))
      return InvalidArgument("a timeout is zero or more seconds, got %g", timeout);
    std::vector<client::Wanted> wanted(count);
    for (int i = 0; i < count; ++i) {
      TY_ASSIGN_OR_RETURN(wanted[i].name, TextFrom(given[i], "name"));
      wanted[i].after = after == nullptr ? 0 : after[i];
    }
    TY_ASSIGN_OR_RETURN(const std::vector<client::Array> loaded,
                        open.session.Load(wanted, std::chrono::duration<double>(timeout)));
    if (loaded.size() != wanted.size())
      return absl::InternalError("the server did not load every name");
    for (int i = 0; i < count; ++i) places[i] = NewHandle(loaded[i]);
    return absl::OkStatus();
  });
}

ty_status ty_load(ty_session* session, const char* name, uint64_t after, double timeout,
                  ty_array** array) {
  return ty_load_group(session, 1, &name, &after, timeout, array);
}

ty_status ty_fetch(ty_session* session, const char* name, int count, const ty_slice* index,
                   ty_value memory, uint64_t* version) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
    TY_ASSIGN_OR_RETURN(const std::string_view text, TextFrom(name, "name"));
    TY_ASSIGN_OR_RETURN(const auto slices, IndexFrom(count, index));
    TY_ASSIGN_OR_RETURN(const Memory to, Memory::From(memory));
    return open.session.RepeatIfLost([&](const client::Session& each) -> absl::Status {
      TY_ASSIGN_OR_RETURN(client::Array array, each.Load(text));
      const std::uint64_t loaded = array.version();
      if (!slices.empty()) {
        TY_ASSIGN_OR_RETURN(array, client::Index(array, slices));
      }
      const absl::Status status = to.Get(std::move(array));
      if (status.ok() && version != nullptr) *version = loaded;
      return status.ok() ? status : WithContext(Quoted(text), status);
    });
  });
}

ty_status ty_list(ty_session* session, const char* prefix, ty_listing** listing) {
  return MakeListing(
      session, prefix, listing,
      [](const client::Session& from, std::string_view text, ty_listing& to) -> absl::Status {
        TY_ASSIGN_OR_RETURN(to.tensors, from.List(text));
        return absl::OkStatus();
      });
}

ty_status ty_load_all(ty_session* session, const char* prefix, ty_listing** listing) {
  return MakeListing(
      session, prefix, listing,
      [](const client::Session& from, std::string_view text, ty_listing& to) -> absl::Status {
        TY_ASSIGN_OR_RETURN(const std::vector<client::Result> loaded, from.LoadAll(text));
        for (const auto& [name, array] : loaded) {
          TY_ASSIGN_OR_RETURN(TensorType type, array.Type());
          to.tensors.push_back({.name = name, .type = std::move(type), .version = array.version()});
          to.arrays.push_back(NewHandle(array));
        }
        return absl::OkStatus();
      });
}

int64_t ty_listing_size(const ty_listing* listing) {
  return listing == nullptr ? 0 : std::ssize(listing->entries);
}

const ty_entry* ty_listing_entry(const ty_listing* listing, int64_t position) {
  return position >= 0 && position < ty_listing_size(listing) ? &listing->entries[position]
                                                              : nullptr;
}

void ty_free_listing(ty_listing* listing) { delete listing; }

}  // extern "C"

}  // namespace tensoryard::c_client
