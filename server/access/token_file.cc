#include "server/access/token_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/core/status.h"

namespace tensoryard::server {
namespace {

constexpr std::size_t kMaxTenantBytes = 64;
constexpr std::size_t kMaxTokenBytes = 1024;
constexpr std::string_view kReadOnly = "read-only";

bool SuitsTenant(char c) {
  return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '@';
}

absl::Status CheckTokenLine(const std::vector<std::string_view>& words) {
  if (words.size() != 2 && (words.size() != 3 || words[2] != kReadOnly)) {
    return InvalidArgument("needs two words, TENANT TOKEN, and has %d; only %s may follow them",
                           words.size(), kReadOnly);
  }
  // Whoever wrote this forgot the token, and did not mean one that anybody could guess.
  if (words[1] == kReadOnly) return InvalidArgument("needs a token before %s", kReadOnly);
  if (words[0].size() > kMaxTenantBytes || !std::ranges::all_of(words[0], SuitsTenant)) {
    return InvalidArgument("a tenant takes up to %d ASCII letters, digits and -_.@",
                           kMaxTenantBytes);
  }
  // Nothing else can go in a header. Quotes would be taken for part of the token.
  if (words[1].size() > kMaxTokenBytes || !std::ranges::all_of(words[1], absl::ascii_isgraph) ||
      words[1].starts_with('"') || words[1].starts_with('\'')) {
    return InvalidArgument("a token takes up to %d printable ASCII characters, unquoted",
                           kMaxTokenBytes);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<TenantToken>> ParseTokenFile(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return InvalidArgument("it is not UTF-8 text");
  const std::string lines =
      absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<TenantToken> tokens;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(lines, '\n')) {
    const std::string where = absl::StrFormat("line %d", ++number);
    std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    words.erase(std::ranges::find_if(words, [](auto word) { return word.starts_with('#'); }),
                words.end());
    if (words.empty()) continue;
    if (const absl::Status valid = CheckTokenLine(words); !valid.ok())
      return WithContext(where, valid);
    TenantToken entry = {.tenant = std::string(words[0]),
                         .token = Secret(words[1]),
                         .is_read_only = words.size() == 3};
    const auto same = std::ranges::find(tokens, entry.token, &TenantToken::token);
    if (same != tokens.end() && same->tenant != entry.tenant) {
      return InvalidArgument("%s: another tenant has the same token", where);
    }
    if (same != tokens.end() && same->is_read_only != entry.is_read_only)
      return InvalidArgument("%s: the same token is listed with and without %s", where, kReadOnly);
    if (same == tokens.end()) tokens.push_back(std::move(entry));
  }
  if (tokens.empty()) return InvalidArgument("it has no tokens");
  return tokens;
}

}  // namespace tensoryard::server
