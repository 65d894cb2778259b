#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/read_options.h"

namespace tensoryard::cli {

// A parsed command line. Every subcommand that runs one op, such as svd, is a kOp.
struct Invocation {
  enum class Command : std::uint8_t {
    kOp,
    kCall,
    kOps,
    kPut,
    kAppend,
    kAccumulate,
    kAssign,
    kRemoveRows,
    kRename,
    kGet,
    kList,
    kRemove,
    kBackup,
    kRestore,
    kInfo,
    kTop,
    kHealth
  };

  std::string server;
  bool local = false;
  std::string device;
  bool json = false;
  bool quiet = false;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  bool check_finite = false;
  std::string trace_file;

  Command command = Command::kOp;
  // The op's or the program's; for kList a prefix, and for a backup its folder.
  std::string name;
  // For the commands that change names, pairs of a name and an operand.
  std::vector<std::string> operands;
  // The op's attributes as typed. The op's own description says how to read each.
  std::vector<std::pair<std::string, std::string>> attributes;
  // A path, "-" or "@name". If it is empty, the results are printed.
  std::string output;
  std::string format;
  bool deflate = false;
  // Whether a file of many arrays takes its metadata along.
  bool keeps_metadata = true;
  // For svd.
  std::string plot_file;
  bool centers = false;

  formats::ReadOptions reading;
  // The shapes of the raw operands, in order. The last also serves for any further ones.
  std::vector<Shape> shapes;
  std::optional<DType> operand_dtype;
  bool sparse = false;

  // For kTop.
  double interval_seconds = 1;
  std::optional<std::int64_t> count;

  // For kRestore.
  bool check_only = false;
  bool skip_damaged = false;

  // For stored tensors.
  std::optional<std::uint64_t> if_version;
  std::optional<std::int64_t> keep_last;
  double alpha = 1;
  std::optional<std::string> attrs;
  std::optional<double> ttl_seconds;
  // Indices as typed. `rows` indexes only axis 0, and `index` may be any index.
  std::optional<std::string> rows;
  std::optional<std::string> index;
  std::optional<std::string> prefix;
  std::uint64_t after = 0;
  double timeout_seconds = 0;

  bool changes_names() const {
    return command == Command::kPut || command == Command::kAppend ||
           command == Command::kAccumulate || command == Command::kAssign;
  }
};

// Exits for --help, --version and wrong usage.
Invocation ParseCommandLine(int argc, char** argv);

}  // namespace tensoryard::cli
