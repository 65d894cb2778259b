#include "cli/hints.h"

#include <algorithm>

#include "cli/codec_trials.h"
#include "engine/core/suggestion.h"
#include "formats/array_files.h"

namespace tensoryard::cli {
namespace {

std::vector<std::string> CommandNames(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
  return names;
}

// `command` may be null.
std::vector<std::string> OptionNames(const CLI::App& app, const CLI::App* command) {
  std::vector<std::string> names;
  for (const CLI::App* level : {command, &app}) {
    if (level == nullptr) continue;
    for (const CLI::Option* option : level->get_options()) {
      for (const std::string& name : option->get_lnames()) {
        if (std::ranges::count(names, "--" + name) == 0) names.push_back("--" + name);
      }
    }
  }
  return names;
}

std::vector<std::string> ValuesOf(const std::string& option) {
  if (option.ends_with("dtype")) return DTypeNames();
  if (option == "--format") return formats::Extensions();
  if (option == "--device") return {"auto", "cpu", "cuda"};
  std::vector<std::string> codecs = CodecNames();
  codecs.emplace_back("all");
  return option == "--codec" ? codecs : std::vector<std::string>();
}

}  // namespace

std::vector<std::string> Completions(const CLI::App& app, std::span<const std::string> words) {
  const std::string last = words.empty() ? "" : words.back();
  const std::string previous = words.size() < 2 ? "" : words[words.size() - 2];
  const CLI::App* command = nullptr;
  for (std::size_t i = 0; i + 1 < words.size() && command == nullptr; ++i)
    command = app.get_subcommand_no_throw(words[i]);
  const CLI::Option* global =
      previous.starts_with("--") ? app.get_option_no_throw(previous) : nullptr;
  const bool is_value = global != nullptr && global->get_items_expected_max() > 0;
  std::vector<std::string> candidates = last.starts_with('-') ? OptionNames(app, command)
                                        : command == nullptr && !is_value ? CommandNames(app)
                                                                          : ValuesOf(previous);
  std::erase_if(candidates, [&](const std::string& word) { return !word.starts_with(last); });
  return candidates;
}

std::string DescribeUnknownWord(const CLI::App& app) {
  const std::string word = app.remaining(/*recurse=*/true).at(0);
  const CLI::App* command = app.get_subcommands().empty() ? nullptr : app.get_subcommands()[0];
  if (word.starts_with('-')) {
    const std::string option = word.substr(0, word.find('='));
    return "there is no option " + Quoted(option) + DidYouMean(option, OptionNames(app, command));
  }
  if (command != nullptr) return Quoted(word) + " is one argument too many";
  return "there is no command " + Quoted(word) + DidYouMean(word, CommandNames(app));
}

std::vector<std::string> DTypeNames() {
  std::vector<std::string> names(kAllDTypes.size());
  std::ranges::transform(kAllDTypes, names.begin(),
                         [](DType dtype) { return std::string(Name(dtype)); });
  return names;
}

}  // namespace tensoryard::cli
