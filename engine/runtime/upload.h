#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/runtime/value.h"

namespace tensoryard {

// A tensor whose bytes are on their way. Dropping an unfinished upload fails its value, so nothing
// ever sees, or waits for, bytes that did not arrive. For one thread at a time.
class Upload {
 public:
  // `memory` is, or will be set to, an uninitialized host tensor of `type`.
  Upload(TensorType type, Placement placement, ValuePtr memory)
      : type_(std::move(type)), placement_(placement), memory_(std::move(memory)) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload() { Fail(absl::AbortedError("the upload broke off before its last byte")); }

  const TensorType& type() const { return type_; }
  const ValuePtr& value() const { return value_; }
  // Wait for this value before calling Claim or Finish.
  const ValuePtr& memory() const { return memory_; }

  // Returns the address to which the next `bytes` must be written.
  absl::StatusOr<std::byte*> Claim(std::int64_t bytes);
  absl::Status Finish();
  void Fail(const absl::Status& error) { value_->Set(error); }

 private:
  absl::Status Health() const;

  const TensorType type_;
  const Placement placement_;
  const ValuePtr memory_;
  const ValuePtr value_ = std::make_shared<Value>();
  std::int64_t received_ = 0;
};

}  // namespace tensoryard
