#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace tensoryard::cli {

inline constexpr int kFailureExit = 1;
inline constexpr int kUsageExit = 2;

// A command line, read. The six operations and decompress are all kOp.
struct Invocation {
  enum class Command : std::uint8_t { kOp, kOps, kPut, kGet, kList, kRemove, kInfo };

  std::string server;
  bool local = false;
  std::string device;
  bool json = false;

  Command command = Command::kOp;
  // The op's, or a stored tensor's; for kList a prefix.
  std::string name;
  std::vector<std::string> operands;
  // As typed. The op's own description says how to read each.
  std::vector<std::pair<std::string, std::string>> attributes;
  // A path, "-" or "@name". Empty prints.
  std::string output;
};

// Exits for --help, --version and wrong usage.
Invocation ParseCommandLine(int argc, char** argv);

}  // namespace tensoryard::cli
