#include "engine/store/stored.h"

#include "engine/memory/gather.h"

namespace tensoryard {

NameInfo Stored::Described() const {
  NameInfo described = info;
  described.in_memory = rows->is_in_memory();
  return described;
}

absl::Status Stored::Read(const Executor& host, std::int64_t offset,
                          std::span<std::byte> to) const {
  std::optional<Tensor> plain = rows->plain();
  // With no disk to fall back on, a small name could turn plain just before it is read as rows.
  if (!plain && rows->is_small() && rows->on_disk() == nullptr) {
    TY_ASSIGN_OR_RETURN(plain, rows->MakePlain(host, info.type));
  }
  if (!plain) return rows->Read(offset, to, host.stream());
  TY_ASSIGN_OR_RETURN(const Tensor on_host, host.ToHost(*plain));
  const std::int64_t width = ItemSize(on_host.dtype());
  return Gather(on_host, offset / width, std::ssize(to) / width, to.data(), host.stream());
}

}  // namespace tensoryard
