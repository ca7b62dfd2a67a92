#include "client/lua_lexer.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/ascii.h"

namespace luad::client {
namespace {

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"and",      "break",  "do",   "else", "elseif", "end",  "false", "for",
     "function", "goto",   "if",   "in",   "local",  "nil",  "not",   "or",
     "repeat",   "return", "then", "true", "until",  "while"});

// Longest first.
constexpr auto kLongSymbols =
    std::to_array<std::string_view>({"...", "..", "::", "==", "~=", "<=", ">=", "<<", ">>", "//"});

bool IsDigit(char c) { return absl::ascii_isdigit(static_cast<unsigned char>(c)); }
bool IsWordPart(char c) { return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '_'; }
bool IsNumberPart(char c) { return IsWordPart(c) || c == '.'; }

size_t CountLeading(std::string_view text, bool (*matches)(char)) {
  return static_cast<size_t>(std::find_if_not(text.begin(), text.end(), matches) - text.begin());
}

}  // namespace

int Token::Nesting() const {
  if (Is("(") || Is("[") || Is("{")) return 1;
  return Is(")") || Is("]") || Is("}") ? -1 : 0;
}

Token LuaLexer::Next() {
  using enum Token::Kind;
  SkipSpaceAndComments();
  if (rest_.empty()) return {};
  const char first = rest_.front();
  if (first == '"' || first == '\'') return {kString, TakeQuoted()};
  if (const auto text = TakeLongBrackets()) return {kString, *text};
  if (IsDigit(first) || (first == '.' && rest_.size() > 1 && IsDigit(rest_[1]))) {
    return {kNumber, Take(CountLeading(rest_, IsNumberPart))};
  }
  if (IsWordPart(first)) {
    const std::string_view word = Take(CountLeading(rest_, IsWordPart));
    return {std::binary_search(kKeywords.begin(), kKeywords.end(), word) ? kKeyword : kName, word};
  }
  for (const std::string_view symbol : kLongSymbols) {
    if (rest_.starts_with(symbol)) return {kSymbol, Take(symbol.size())};
  }
  return {kSymbol, Take(1)};
}

void LuaLexer::SkipSpaceAndComments() {
  while (true) {
    Take(rest_.find_first_not_of(" \t\n\v\f\r"));
    if (!rest_.starts_with("--")) return;
    Take(2);
    if (!TakeLongBrackets()) Take(rest_.find_first_of("\r\n"));
  }
}

std::optional<std::string_view> LuaLexer::TakeLongBrackets() {
  if (!rest_.starts_with('[')) return std::nullopt;
  const size_t second = rest_.find_first_not_of('=', 1);
  if (second == std::string_view::npos || rest_[second] != '[') return std::nullopt;
  std::string closer(Take(second + 1));
  closer.front() = closer.back() = ']';
  // A line break right after the opening brackets is not part of the string.
  if (rest_.starts_with('\r')) Take(1);
  if (rest_.starts_with('\n')) Take(1);
  const std::string_view text = Take(rest_.find(closer));
  Take(closer.size());
  return text;
}

std::string_view LuaLexer::TakeQuoted() {
  const char quote = Take(1).front();
  size_t size = 0;
  while (size < rest_.size() && rest_[size] != quote) size += rest_[size] == '\\' ? 2 : 1;
  const std::string_view text = Take(size);
  Take(1);
  return text;
}

std::string_view LuaLexer::Take(size_t size) {
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(taken.size());
  return taken;
}

bool IsLuaName(std::string_view text) {
  const Token token = LuaLexer(text).Next();
  return token.kind == Token::Kind::kName && token.text.size() == text.size();
}

}  // namespace luad::client
