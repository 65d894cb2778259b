#include "cli/invocation.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "proto/transport.h"

namespace tensoryard::cli {
namespace {

using Command = Invocation::Command;

// CLI11 would split "[1,2]" into two arguments, so literals pass through it behind this.
constexpr char kLiteralGuard = ' ';

std::string Unguarded(const std::string& text) {
  return text.size() > 1 && text[0] == kLiteralGuard && text[1] == '[' ? text.substr(1) : text;
}

// Adds one subcommand's arguments, each of which writes into the invocation.
class CommandBuilder {
 public:
  CommandBuilder(CLI::App& app, Invocation& invocation, Command command, const std::string& name,
                 const std::string& summary, const std::string& example)
      : invocation_(invocation), app_(*app.add_subcommand(name, summary)) {
    app_.fallthrough()->footer("Example:\n  tensoryard " + example);
    app_.preparse_callback([&invocation, command, name](std::size_t) {
      invocation.command = command;
      if (command == Command::kOp) invocation.name = name;
    });
  }

  CommandBuilder& Name(const std::string& label, const std::string& help, bool required = true) {
    app_.add_option(label, invocation_.name, help)->required(required)->type_name("");
    return *this;
  }

  CommandBuilder& Operand(const std::string& label, const std::string& help, bool required = true) {
    const auto add = [&to = invocation_.operands](const std::string& text) {
      to.push_back(Unguarded(text));
    };
    app_.add_option_function<std::string>(label, add, help)->required(required)->type_name("");
    return *this;
  }

  CommandBuilder& Operands(const std::string& label, const std::string& help) {
    const auto add = [&to = invocation_.operands](const std::vector<std::string>& texts) {
      std::ranges::transform(texts, std::back_inserter(to), Unguarded);
    };
    app_.add_option_function<std::vector<std::string>>(label, add, help)->required()->type_name("");
    return *this;
  }

  template <typename T>
  CommandBuilder& Option(const std::string& flag, T& value, const std::string& type,
                         const std::string& help) {
    CLI::Option* option = app_.add_option(flag, value, help)->type_name(type);
    if (type != "NUMBER") option->check(CLI::NonNegativeNumber.description(""));
    return *this;
  }

  // An option with the same name as its attribute.
  CommandBuilder& Attribute(const std::string& key, const std::string& type,
                            const std::string& help) {
    const auto add = [&to = invocation_.attributes, key](const std::string& text) {
      to.emplace_back(key, text);
    };
    app_.add_option_function<std::string>((key.size() == 1 ? "-" + key + ",--" : "--") + key, add,
                                          help)
        ->type_name(type);
    return *this;
  }

  CommandBuilder& Flag(const std::string& flag, const std::string& key, const std::string& value,
                       const std::string& help) {
    app_.add_flag_callback(
        flag, [&to = invocation_.attributes, key, value] { to.emplace_back(key, value); }, help);
    return *this;
  }

  // An option that runs another op in place of the command's own.
  CommandBuilder& OtherOp(const std::string& option, const std::string& op, const std::string& key,
                          const std::string& help) {
    const auto choose = [&invocation = invocation_, op, key](const std::string& text) {
      invocation.name = op;
      invocation.attributes.emplace_back(key, text);
    };
    app_.add_option_function<std::string>(option, choose, help)->type_name("K");
    return *this;
  }

  CommandBuilder& Excludes(const std::string& option, const std::string& other) {
    app_.get_option(option)->excludes(other);
    return *this;
  }

  CommandBuilder& Needs(const std::string& option, const std::string& other) {
    app_.get_option(option)->needs(other);
    return *this;
  }

  CommandBuilder& AnyAttributes() {
    const auto add = [&to = invocation_.attributes](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) {
        const std::size_t equals = text.find('=');
        if (equals == std::string::npos)
          throw CLI::ValidationError("--attr", "'" + text + "' is not KEY=VALUE");
        to.emplace_back(text.substr(0, equals), text.substr(equals + 1));
      }
    };
    app_.add_option_function<std::vector<std::string>>("--attr", add,
                                                       "An attribute; repeat for several")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    return *this;
  }

  CommandBuilder& Output() {
    app_.add_option(
            "-o,--output", invocation_.output,
            "Write to a .npy, .npz, .csv or .tyz file, to - as .npy, or to @NAME on the server")
        ->type_name("TARGET");
    return *this;
  }

 private:
  Invocation& invocation_;
  CLI::App& app_;
};

void AddOpCommands(CLI::App& app, Invocation& invocation) {
  const auto add = [&](const char* name, const char* summary, const char* example) {
    return CommandBuilder(app, invocation, Command::kOp, name, summary, example);
  };
  const std::string result_dtype = "The result's dtype; by default the operands', promoted";
  add("dot", "The inner product of two vectors", "dot '[1,2,3]' weights.npy")
      .Operand("X", "A vector")
      .Operand("Y", "A vector of the same length")
      .Attribute("dtype", "DTYPE", result_dtype)
      .Output();
  add("gemv", "alpha * A @ X + beta * Y", "gemv @matrix x.csv -o y.csv")
      .Operand("A", "A matrix")
      .Operand("X", "A vector")
      .Operand("Y", "A vector, for --beta", /*required=*/false)
      .Attribute("alpha", "NUMBER", "Scales the product; 1 by default")
      .Attribute("beta", "NUMBER", "Scales Y; 0 by default")
      .Flag("--trans", "trans", "true", "Use the transpose of A")
      .Attribute("dtype", "DTYPE", result_dtype)
      .Output();
  add("svd", "The singular value decomposition: u, s and vh", "svd data.csv -o factors.npz")
      .Operand("A", "A matrix, or a stack of them")
      .Flag("--full", "full_matrices", "true", "Make u and vh square")
      .Flag("--values-only", "compute_uv", "false", "Compute s alone")
      .OtherOp("--rank", "truncated_svd", "k", "Approximate only the K largest, which is faster")
      .Attribute("seed", "N", "For --rank: of its random start; 0 by default")
      .Excludes("--rank", "--full")
      .Needs("--seed", "--rank")
      .Output();
  add("concat", "Join tensors along an axis", "concat a.npy b.npy --axis 1 -o ab.npy")
      .Operands("A", "The parts")
      .Attribute("axis", "N", "0 by default; negative counts from the end")
      .Output();
  add("convert", "Change the dtype, the file format, or both",
      "convert a.csv --dtype float16 -o a.npy")
      .Operand("A", "A tensor")
      .Attribute("dtype", "DTYPE", "The result's dtype")
      .Flag("--saturate", "saturate", "true", "Clamp instead of overflowing or wrapping")
      .Output();
  add("compress", "Pack a tensor into a blob",
      "compress a.npy --codec zfp --tolerance 1e-3 -o a.tyz")
      .Operand("A", "A tensor")
      .Attribute("codec", "CODEC", "zstd by default; 'tensoryard ops compress' lists them")
      .Attribute("tolerance", "NUMBER", "For zfp: the largest absolute error")
      .Attribute("t", "NUMBER", "For threshold and bitmap: the magnitude that is sent")
      .Attribute("fraction", "NUMBER", "For flexible_threshold: the share of values to send")
      .Flag("--residual", "residual", "true", "Also give A minus what the blob decodes to")
      .Output();
  add("decompress", "Unpack a blob", "decompress a.tyz -o a.npy")
      .Operand("BLOB", "From compress")
      .Output();
  add("op", "Run any op that the server has", "op matmul a.npy b.npy --attr dtype=float32")
      .Name("NAME", "One that 'tensoryard ops' lists")
      .Operands("OPERAND", "Its operands")
      .AnyAttributes()
      .Output();
}

void AddServerCommands(CLI::App& app, Invocation& invocation) {
  const auto add = [&](Command command, const char* name, const char* summary,
                       const char* example) {
    return CommandBuilder(app, invocation, command, name, summary, example);
  };
  add(Command::kOps, "ops", "List the server's ops, or describe one", "ops svd")
      .Name("NAME", "An op", /*required=*/false);
  const auto changing = [&](Command command, const char* name, const char* summary,
                            const char* example) {
    return add(command, name, summary, example)
        .Operands("NAME_AND_FILE",
                  "A name, and a file or other operand. Several pairs change together")
        .Option("--if-version", invocation.if_version, "N",
                "Fail unless each name has this version; 0 for one that must be new");
  };
  changing(Command::kPut, "put", "Store a tensor on the server, for use as @NAME",
           "put matrix a.npy");
  changing(Command::kAppend, "append", "Add rows to a stored tensor",
           "append log rows.npy --keep-last 1000")
      .Option("--keep-last", invocation.keep_last, "N", "Then drop all but this many rows");
  changing(Command::kAccumulate, "accumulate", "Add to a stored tensor's values",
           "accumulate sum g.npy --alpha 0.5")
      .Option("--alpha", invocation.alpha, "NUMBER", "Scales what is added; 1 by default");
  add(Command::kGet, "get", "Fetch stored tensors, all as of one moment", "get matrix -o a.npy")
      .Operands("NAME", "Stored tensors")
      .Option("--after", invocation.after, "N", "Needs a version newer than this")
      .Option("--timeout", invocation.timeout_seconds, "SECONDS",
              "How long to wait for one, or for a new name")
      .Output();
  add(Command::kList, "ls", "List stored tensors", "ls factors/")
      .Name("PREFIX", "Only the names that start with this", /*required=*/false);
  add(Command::kRemove, "rm", "Delete stored tensors", "rm factors/u factors/vh")
      .Operands("NAME", "Stored tensors");
  add(Command::kInfo, "info", "Show the server's devices, memory and counters", "--json info");
}

}  // namespace

Invocation ParseCommandLine(int argc, char** argv) {
  Invocation invocation;
  CLI::App app("Runs tensor operations on a tensoryard server.", "tensoryard");
  app.set_version_flag("--version", "tensoryard " TENSORYARD_VERSION);
  app.footer(
      "An operand is a .npy, .npz, .csv or .tyz file, FILE.npz:KEY, - for standard input, @NAME "
      "for\n"
      "a stored tensor, or a literal such as '[[1,2],[3,4]]'. A server that needs a token "
      "gets\nTENSORYARD_TOKEN.");
  app.get_formatter()->enable_footer_formatting(false);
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
  AddOpCommands(app, invocation);
  AddServerCommands(app, invocation);
  app.require_subcommand(0, 1);

  // CLI11 takes them in reverse.
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    arguments.push_back(argv[i][0] == '[' ? kLiteralGuard + std::string(argv[i]) : argv[i]);
  }
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : kUsageExit);
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    std::exit(kUsageExit);
  }
  invocation.name = Unguarded(invocation.name);
  return invocation;
}

}  // namespace tensoryard::cli
