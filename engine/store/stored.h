#pragma once

#include <memory>

#include "engine/store/change.h"
#include "engine/store/contents.h"

namespace tensoryard {

// One version of a name. A copy is a snapshot.
struct Stored {
  Stored() = default;
  Stored(NameInfo its_info, std::shared_ptr<Contents> its_rows)
      : info(std::move(its_info)),
        rows(std::move(its_rows)),
        paged(std::make_shared<Buffer>(rows->size(), rows)) {}

  Tensor AsPaged() const { return Tensor::Over(paged, info.type, info.placement); }

  // Its info, with where it lies now.
  NameInfo Described() const;
  // Copies whole elements out, from this byte on in row-major order. It brings nothing from the
  // disk into memory to stay, so a pass over every name evicts none.
  absl::Status Read(const Executor& host, std::int64_t offset, std::span<std::byte> to) const;

  // Whether AsTensor has nothing to read.
  bool is_ready() const { return !rows->is_small() || rows->plain(); }
  // Returns the tensor that a load gives: an ordinary one if it is ready or small, and otherwise a
  // paged one.
  absl::StatusOr<Tensor> AsTensor(const Executor& host) const {
    std::optional<Tensor> plain = rows->plain();
    if (!plain && !rows->is_small()) return AsPaged();
    if (!plain) {
      TY_ASSIGN_OR_RETURN(plain, rows->MakePlain(host, info.type));
    }
    rows->Touch();
    return plain->PlacedOn(info.placement);
  }

  NameInfo info;
  std::shared_ptr<Contents> rows;
  std::shared_ptr<Buffer> paged;
};

}  // namespace tensoryard
