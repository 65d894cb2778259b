#include "client/local_server.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "engine/core/status.h"

namespace tensoryard::client {
namespace {

struct Pipe {
  Descriptor from;
  Descriptor to;
};

absl::StatusOr<Pipe> OpenPipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot open a pipe");
  return Pipe{.from = Descriptor(ends[0]), .to = Descriptor(ends[1])};
}

std::string ServerProgram() {
  constexpr const char* kName = "tensoryard-server";
  std::error_code ignored;
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(kName);
  return std::filesystem::exists(beside, ignored) ? beside.string() : kName;
}

absl::StatusOr<pid_t> Spawn(std::vector<std::string> command, const Descriptor& input,
                            const Descriptor& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&actions); };
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  std::vector<char*> argv(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot run " + command[0]);
  return pid;
}

std::string ReadLine(const Descriptor& from) {
  std::string line;
  for (char next = 0; TEMP_FAILURE_RETRY(read(from.get(), &next, 1)) == 1 && next != '\n';)
    line += next;
  return line;
}

}  // namespace

absl::StatusOr<std::unique_ptr<LocalServer>> LocalServer::Start(std::vector<std::string> flags) {
  TY_ASSIGN_OR_RETURN(Pipe input, OpenPipe());
  TY_ASSIGN_OR_RETURN(Pipe output, OpenPipe());
  flags.insert(flags.begin(), {ServerProgram(), "--private", "--log-level=warn"});
  TY_ASSIGN_OR_RETURN(const pid_t pid,
                      Spawn(std::move(flags), input.from, Descriptor(std::move(output.to))));
  auto server = std::make_unique<LocalServer>(pid, std::move(input.to));
  const std::string line = ReadLine(output.from);
  std::string_view address = line;
  if (!absl::ConsumePrefix(&address, "listening on ")) {
    return absl::UnavailableError("the local server did not start; its message is above");
  }
  server->address_ = address;
  return server;
}

LocalServer::~LocalServer() {
  if (getpid() != owner_) return;
  kill(pid_, SIGTERM);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

}  // namespace tensoryard::client
