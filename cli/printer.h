#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "cli/codec_trials.h"
#include "client/client.h"
#include "formats/arrays.h"

namespace tensoryard::cli {

// Says what a command found or did, on standard output.
class Printer {
 public:
  virtual ~Printer() = default;

  virtual absl::Status Values(std::span<const client::Result> results) = 0;
  // Reports results that went to `target`, a path or "@name".
  virtual void Saved(std::span<const formats::OutputArray> results, std::string_view target) = 0;
  virtual void Codecs(std::span<const CodecTrial> trials) = 0;

  virtual void Changed(std::span<const client::StoredTensor> tensors) = 0;
  virtual void Tensors(std::span<const client::StoredTensor> tensors) = 0;
  virtual void Ops(std::span<const OpInfo> ops, bool in_detail) = 0;
  virtual void Info(std::string_view address, const client::ServerInfo& info,
                    const client::Stats& stats) = 0;
};

std::unique_ptr<Printer> TextPrinter();
// Prints one JSON value for each command.
std::unique_ptr<Printer> JsonPrinter();

}  // namespace tensoryard::cli
