// Just enough of Lua's lexer to tell code from comments and strings. It accepts any bytes: finding
// errors is the compiler's job.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace luad::client {

struct Token {
  enum class Kind : uint8_t { kEnd, kName, kKeyword, kNumber, kString, kSymbol };

  // Whether this is that name, keyword or symbol, as opposed to a string that spells it.
  [[nodiscard]] bool Is(std::string_view word) const {
    return kind != Kind::kString && text == word;
  }
  // 1 for an opening bracket of any sort, -1 for a closing one, otherwise 0.
  [[nodiscard]] int Nesting() const;

  Kind kind = Kind::kEnd;
  std::string_view text;  // Of a string, what is between the delimiters, with escapes as written.
};

// Views its source. To look ahead, copy it.
class LuaLexer {
 public:
  explicit LuaLexer(std::string_view source) : rest_(source) {}

  Token Next();

 private:
  void SkipSpaceAndComments();
  std::optional<std::string_view> TakeLongBrackets();
  std::string_view TakeQuoted();
  std::string_view Take(size_t size);

  std::string_view rest_;
};

// Whether `text` can stand as a variable or a field without brackets.
bool IsLuaName(std::string_view text);

}  // namespace luad::client
