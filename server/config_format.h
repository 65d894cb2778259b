#pragma once

#include <CLI/CLI.hpp>
#include <sstream>

namespace tensoryard::server {

// CLI11's TOML, with the comments taken out first. CLI11 would take a comment inside an array for
// values, and would let a comment run on past a carriage return. It would also take a file that
// was cut short inside a list, and so lift the quotas in the part that is missing.
class ConfigFormat final : public CLI::ConfigTOML {
 public:
  std::vector<CLI::ConfigItem> from_config(std::istream& file) const override {
    std::stringstream bare;
    // The quote or the # that has yet to end.
    char open = 0;
    bool is_escaped = false;
    int open_lists = 0;
    for (char c = 0; file.get(c);) {
      if (c == '\r' || c == '\n') {
        open = 0;
        c = '\n';
      } else if (open == 0 && (c == '"' || c == '\'' || c == '#')) {
        open = c;
      } else if (c == open && open != '#' && !is_escaped) {
        open = 0;
      } else if (open == 0 && (c == '[' || c == ']')) {
        open_lists += c == '[' ? 1 : -1;
      }
      is_escaped = open == '"' && c == '\\' && !is_escaped;
      if (open != '#') bare << c;
    }
    if (open_lists > 0)
      throw CLI::ValidationError("--config",
                                 "a list lacks its ], or a string in it lacks its quote");
    return CLI::ConfigTOML::from_config(bare);
  }
};

}  // namespace tensoryard::server
