#include "cli/subcommands.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "cli/file_options.h"

namespace tensoryard::cli {
namespace {

using Command = Invocation::Command;

constexpr const char* kIndexHelp = "Only this part, as in Python: 7,100:200";
constexpr const char* kRowsHelp =
    "Only these rows: N, A:B, A:B:STEP, a list such as [3,17], or a file";

bool NeedsGuard(std::string_view text) { return text.starts_with('[') || text.starts_with("-:"); }

// Adds one subcommand's arguments, each of which writes into the invocation.
class CommandBuilder {
 public:
  CommandBuilder(CLI::App& app, Invocation& invocation, Command command, const std::string& name,
                 const std::string& summary, const std::string& example)
      : invocation_(invocation), app_(*app.add_subcommand(name, summary)) {
    app_.fallthrough()->footer("Examples:\n  tensoryard " +
                               absl::StrReplaceAll(example, {{"\n", "\n  tensoryard "}}));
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

  CommandBuilder& Operands(const std::string& label, const std::string& help,
                           bool required = true) {
    const auto add = [&to = invocation_.operands](const std::vector<std::string>& texts) {
      std::ranges::transform(texts, std::back_inserter(to), Unguarded);
    };
    app_.add_option_function<std::vector<std::string>>(label, add, help)
        ->required(required)
        ->type_name("");
    return *this;
  }

  template <typename T>
  CommandBuilder& Option(const std::string& flag, T& value, const std::string& type,
                         const std::string& help) {
    CLI::Option* option = app_.add_option(flag, value, help)->type_name(type);
    if (type != "NUMBER" && type != "FILE") option->check(CLI::NonNegativeNumber.description(""));
    return *this;
  }

  CommandBuilder& Text(const std::string& flag, std::optional<std::string>& value,
                       const std::string& type, const std::string& help) {
    const auto set = [&value](const std::string& text) { value = Unguarded(text); };
    app_.add_option_function<std::string>(flag, set, help)->type_name(type);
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

  // A flag that sets one of the invocation's own fields.
  CommandBuilder& Switch(const std::string& flag, bool& field, bool value,
                         const std::string& help) {
    app_.add_flag_callback(flag, [&field, value] { field = value; }, help);
    return *this;
  }

  CommandBuilder& CarriesMetadata() {
    return Switch("--no-metadata", invocation_.keeps_metadata, false,
                  "Leave out the metadata of a file of many tensors");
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

  CommandBuilder& Reads() {
    AddReadingOptions(app_, invocation_);
    return *this;
  }

  CommandBuilder& Output() {
    AddWritingOptions(app_, invocation_);
    return *this;
  }

 private:
  Invocation& invocation_;
  CLI::App& app_;
};

void AddLinearAlgebraCommands(CLI::App& app, Invocation& invocation) {
  const auto add = [&](const char* name, const char* summary, const char* example) {
    return CommandBuilder(app, invocation, Command::kOp, name, summary, example);
  };
  const std::string result_dtype = "The result's dtype; by default the operands', promoted";
  add("dot", "The inner product of two vectors", "dot '[1,2,3]' weights.npy")
      .Operand("X", "A vector")
      .Operand("Y", "A vector of the same length")
      .Attribute("dtype", "DTYPE", result_dtype)
      .Output()
      .Reads();
  add("gemv", "alpha * A @ X + beta * Y", "gemv @matrix x.csv -o y.csv")
      .Operand("A", "A matrix")
      .Operand("X", "A vector")
      .Operand("Y", "A vector, for --beta", /*required=*/false)
      .Attribute("alpha", "NUMBER", "Scales the product; 1 by default")
      .Attribute("beta", "NUMBER", "Scales Y; 0 by default")
      .Flag("--trans", "trans", "true", "Use the transpose of A")
      .Attribute("dtype", "DTYPE", result_dtype)
      .Output()
      .Reads();
  add("svd", "The singular value decomposition: u, s and vh",
      "svd data.csv -o factors.npz\nsvd survey.csv --columns 3- --center --rank 10 --plot "
      "spectrum.svg")
      .Operand("A", "A matrix, or a stack of them")
      .Flag("--full", "full_matrices", "true", "Make u and vh square")
      .Flag("--values-only", "compute_uv", "false", "Compute s alone")
      .Switch("--center", invocation.centers, true,
              "Subtract each column's mean first, as PCA does")
      .OtherOp("--rank", "truncated_svd", "k", "Approximate only the K largest, which is faster")
      .Attribute("seed", "N", "For --rank: of its random start; 0 by default")
      .Attribute("iterations", "N", "For --rank: more come nearer; 4 by default, or 100 if sparse")
      .Option("--plot", invocation.plot_file, "FILE", "Draw the spectrum in this .svg")
      .Excludes("--rank", "--full")
      .Needs("--seed", "--rank")
      .Needs("--iterations", "--rank")
      .Output()
      .Reads();
}

void AddOtherOpCommands(CLI::App& app, Invocation& invocation) {
  const auto add = [&](const char* name, const char* summary, const char* example) {
    return CommandBuilder(app, invocation, Command::kOp, name, summary, example);
  };
  add("concat", "Join tensors along an axis", "concat a.npy b.npy --axis 1 -o ab.npy")
      .Operands("A", "The parts")
      .Attribute("axis", "N", "0 by default; negative counts from the end")
      .Output()
      .Reads();
  add("convert", "Change the dtype, the file format, or both",
      "convert a.csv --dtype float16 -o a.npy\nconvert model.safetensors:bias -o - --format csv\n"
      "convert frames.bin --dtype uint16 --shape -1,480,640 -o frames.npy\n"
      "convert weights.npz --dtype bfloat16 -o weights.safetensors.zst")
      .Operand("A", "A tensor, or a file of many if the output is .npz or .safetensors")
      .CarriesMetadata()
      .Attribute("dtype", "DTYPE", "The result's dtype")
      .Flag("--saturate", "saturate", "true", "Clamp instead of overflowing or wrapping")
      .Output()
      .Reads();
  add("compress", "Pack a tensor into a blob",
      "compress a.npy --codec all\ncompress a.npy --codec zfp --tolerance 1e-3 -o a.tyz")
      .Operand("A", "A tensor")
      .Attribute("codec", "CODEC", "zstd by default; 'all' compares them on this data")
      .Attribute("tolerance", "NUMBER", "For zfp: the largest absolute error")
      .Attribute("t", "NUMBER", "For threshold and bitmap: the magnitude that is sent")
      .Attribute("fraction", "NUMBER", "For flexible_threshold: the share of values to send")
      .Flag("--residual", "residual", "true", "Also give A minus what the blob decodes to")
      .Output()
      .Reads();
  add("decompress", "Unpack a blob", "decompress a.tyz -o a.npy")
      .Operand("BLOB", "From compress")
      .Output()
      .Reads();
  add("op", "Run any op that the server has", "op matmul a.npy b.npy --attr dtype=float32")
      .Name("NAME", "One that 'tensoryard ops' lists")
      .Operands("OPERAND", "Its operands")
      .AnyAttributes()
      .Output()
      .Reads();
}

void AddNameCommands(CLI::App& app, Invocation& invocation) {
  const auto add = [&](Command command, const char* name, const char* summary,
                       const char* example) {
    return CommandBuilder(app, invocation, command, name, summary, example);
  };
  const auto changing = [&](Command command, const char* name, const char* summary,
                            const char* example) {
    return add(command, name, summary, example)
        .Operands("NAME_AND_FILE",
                  "A name, and a file or other operand; or a PREFIX/, and a file of many tensors. "
                  "All change together")
        .Option("--if-version", invocation.if_version, "N",
                "Fail unless each name has this version; 0 for one that must be new")
        .Text("--attrs", invocation.attrs, "JSON", "An object to keep with each name")
        .Option("--ttl", invocation.ttl_seconds, "SECONDS", "Delete each name after this long")
        .Reads();
  };
  changing(Command::kPut, "put", "Store a tensor on the server, for use as @NAME",
           R"(put matrix a.npy
put model/ model.safetensors
put graph links.mtx --sparse
put wind u.npy --attrs '{"units": "m/s"}' --ttl 3600)")
      .CarriesMetadata();
  changing(Command::kAppend, "append", "Add rows to a stored tensor",
           "append log rows.npy --keep-last 1000")
      .Option("--keep-last", invocation.keep_last, "N", "Then drop all but this many rows");
  changing(Command::kAccumulate, "accumulate", "Add to a stored tensor's values",
           "accumulate sum g.npy --alpha 0.5")
      .Option("--alpha", invocation.alpha, "NUMBER", "Scales what is added; 1 by default");
  changing(Command::kAssign, "assign", "Replace part of a stored tensor",
           "assign field slab.npy --index 7,100:200\nassign embeddings new.npy --rows '[3, 17]'")
      .Text("--index", invocation.index, "INDEX", kIndexHelp)
      .Text("--rows", invocation.rows, "ROWS", kRowsHelp)
      .Excludes("--rows", "--index");
  add(Command::kRemoveRows, "remove-rows", "Remove rows from stored tensors, all or none",
      "remove-rows log --rows :1000\nremove-rows embeddings ids --rows '[3, 17]'")
      .Operands("NAME", "Stored tensors")
      .Text("--rows", invocation.rows, "ROWS", kRowsHelp)
      .Option("--if-version", invocation.if_version, "N", "Fail unless each name has this version");
  add(Command::kRename, "rename", "Give a stored tensor another name, replacing what that held",
      "rename draft model")
      .Operand("NAME", "A stored tensor")
      .Operand("NEW_NAME", "Its new name")
      .Option("--if-version", invocation.if_version, "N", "Fail unless NAME has this version");
  add(Command::kGet, "get", "Fetch stored tensors, all as of one moment",
      "get matrix -o a.npy\nget history --rows -10:\nget history --index :,::100 -o thin.npy\n"
      "get model/ -o model.safetensors")
      .Operands("NAME", "Stored tensors, or a PREFIX/ for all the names that start with it")
      .Text("--index", invocation.index, "INDEX", kIndexHelp)
      .Text("--rows", invocation.rows, "ROWS", kRowsHelp)
      .Excludes("--rows", "--index")
      .Option("--after", invocation.after, "N", "Needs a version newer than this")
      .Option("--timeout", invocation.timeout_seconds, "SECONDS",
              "How long to wait for one, or for a new name")
      .CarriesMetadata()
      .Output();
  add(Command::kList, "ls", "List stored tensors", "ls factors/")
      .Name("PREFIX", "Only the names that start with this", /*required=*/false);
  add(Command::kRemove, "rm", "Delete stored tensors", "rm factors/u factors/vh\nrm --prefix run7/")
      .Operands("NAME", "Stored tensors", /*required=*/false)
      .Text("--prefix", invocation.prefix, "PREFIX",
            "Delete all the names that start with this, at one moment")
      .Excludes("--prefix", "NAME");
}

void AddServerCommands(CLI::App& app, Invocation& invocation) {
  const auto add = [&](Command command, const char* name, const char* summary,
                       const char* example) {
    return CommandBuilder(app, invocation, command, name, summary, example);
  };
  add(Command::kCall, "call", "Run a stored program",
      "call search query.npy\ncall solve @matrix b.csv 1e-8 -o x.npy")
      .Name("NAME", "The name that it is stored under")
      .Operands("OPERAND", "Its operands", /*required=*/false)
      .Output()
      .Reads();
  add(Command::kOps, "ops", "List the server's ops, or describe one", "ops svd")
      .Name("NAME", "An op", /*required=*/false);
  AddNameCommands(app, invocation);
  add(Command::kBackup, "backup", "Save the tenant's names, as of one moment, in a folder",
      "backup /backups/research\nbackup /backups/models --prefix model/")
      .Name("DIR", "A new folder, or an earlier backup, to which only what changed is sent")
      .Text("--prefix", invocation.prefix, "PREFIX", "Only the names that start with this");
  add(Command::kRestore, "restore", "Check a backup, and store its names over any that exist",
      "restore /backups/research\nrestore /backups/research --check")
      .Name("DIR", "A backup")
      .Text("--prefix", invocation.prefix, "PREFIX", "Only the names that start with this")
      .Switch("--check", invocation.check_only, true, "Only check it, which needs no server")
      .Switch("--skip-damaged", invocation.skip_damaged, true,
              "Restore the rest of a damaged backup")
      .Excludes("--check", "--skip-damaged");
  add(Command::kInfo, "info", "Show the server's devices, memory and counters", "--json info");
  add(Command::kTop, "top", "Watch sessions, memory, ops and transfers",
      "top\n--json top --count 60")
      .Option("--interval", invocation.interval_seconds, "SECONDS",
              "Between readings; 1 by default")
      .Option("--count", invocation.count, "N", "Print this many reports, and not a live screen");
  add(Command::kHealth, "health", "Succeed if the server is serving. Needs no token", "health");
}

}  // namespace

std::string Guarded(const std::string& argument) {
  return NeedsGuard(argument) ? ' ' + argument : argument;
}

std::string Unguarded(const std::string& argument) {
  return argument.starts_with(' ') && NeedsGuard(argument.substr(1)) ? argument.substr(1)
                                                                     : argument;
}

void AddSubcommands(CLI::App& app, Invocation& invocation) {
  AddLinearAlgebraCommands(app, invocation);
  AddOtherOpCommands(app, invocation);
  AddServerCommands(app, invocation);
}

}  // namespace tensoryard::cli
