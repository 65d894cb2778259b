#include "cli/invocation.h"

#include <algorithm>
#include <cstdlib>

#include "cli/hints.h"
#include "cli/subcommands.h"
#include "cli/usage.h"
#include "wire/transport.h"

namespace tensoryard::cli {
namespace {

constexpr const char* kFooter =
    "An operand is a file, FILE:KEY for one array in it, - for standard input, @NAME for a stored\n"
    "tensor, or a literal such as '[[1,2],[3,4]]'. Files may be .npy, .npz, .safetensors, .mtx,\n"
    ".json, .tyz, raw binary or delimited text, each perhaps in .gz or .zst. A server that needs "
    "a\n"
    "token gets TENSORYARD_TOKEN.\n\n"
    "Examples:\n  tensoryard --local svd data.csv\n  tensoryard svd --help";

void AddGlobalOptions(CLI::App& app, Invocation& invocation) {
  const char* from_environment = std::getenv("TENSORYARD_SERVER");
  invocation.server = from_environment != nullptr && *from_environment != 0 ? from_environment
                                                                            : wire::kDefaultAddress;
  auto* server = app.add_option("--server", invocation.server,
                                "HOST:PORT or unix:PATH; also TENSORYARD_SERVER")
                     ->type_name("ADDRESS")
                     ->capture_default_str();
  app.add_flag("--local", invocation.local, "Run a private server for this one command")
      ->excludes(server);
  app.add_option("--device", invocation.device,
                 "cpu, cuda or cuda:N; by default the server's GPU, if any")
      ->type_name("DEVICE");
  app.add_flag("--json", invocation.json, "Print JSON, with nothing abridged");
  app.add_option("--tls-ca", invocation.tls_ca,
                 "Use TLS, trusting this PEM file or \"system\"; also TENSORYARD_TLS_CA")
      ->type_name("FILE");
  app.add_option("--tls-cert", invocation.tls_cert, "Our certificate, for mutual TLS")
      ->type_name("FILE");
  app.add_option("--tls-key", invocation.tls_key, "Its private key")->type_name("FILE");
  app.add_flag("--check-finite", invocation.check_finite, "Fail if an op produces NaN or Inf");
  app.add_option("--trace", invocation.trace_file, "Write the ops' times for Perfetto")
      ->type_name("FILE");
  app.add_flag("-q,--quiet", invocation.quiet, "Leave out notes on files, bars and reports");
}

// Raw binary is of the command's --dtype, unless it has one of its own.
void DefaultRawDType(Invocation& invocation) {
  std::optional<DType>& dtype = invocation.reading.dtype;
  if (!dtype) dtype = invocation.operand_dtype;
  for (const auto& [key, text] : invocation.attributes) {
    if (!dtype && key == "dtype") dtype = DTypeFromName(text);
  }
}

}  // namespace

Invocation ParseCommandLine(int argc, char** argv) {
  Invocation invocation;
  CLI::App app("Runs tensor operations on a tensoryard server.", "tensoryard");
  app.set_version_flag("--version", "tensoryard " TENSORYARD_VERSION);
  app.footer(kFooter)->get_formatter()->enable_footer_formatting(false);
  AddGlobalOptions(app, invocation);
  AddSubcommands(app, invocation);
  app.require_subcommand(0, 1);

  std::vector<std::string> arguments(argv + 1, argv + argc);
  // For the shells' completion scripts.
  if (!arguments.empty() && arguments[0] == "--complete") {
    for (const std::string& word : Completions(app, std::span(arguments).subspan(1)))
      std::cout << word << '\n';
    std::exit(0);
  }
  // CLI11 takes them in reverse.
  std::ranges::reverse(arguments);
  std::ranges::transform(arguments, arguments.begin(), Guarded);
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) std::exit(app.exit(error));
    std::cerr << "tensoryard: "
              << (app.remaining(/*recurse=*/true).empty() ? error.what() : DescribeUnknownWord(app))
              << "\nRun with --help for more information.\n";
    std::exit(kUsageExit);
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    std::exit(kUsageExit);
  }
  invocation.name = Unguarded(invocation.name);
  DefaultRawDType(invocation);
  return invocation;
}

}  // namespace tensoryard::cli
