#include "client/expression.h"

#include <algorithm>
#include <array>

#include "client/lua_lexer.h"

namespace luad::client {
namespace {

// What cannot appear outside brackets before a statement's first keyword or "=".
constexpr auto kExpressionWords = std::to_array<std::string_view>(
    {"nil", "true", "false", "...", "not", "and", "or", "#",  "+",  "-", "*",  "/", "//", "%",
     "^",   "..",   "&",     "|",   "~",   "<<",  ">>", "==", "~=", "<", "<=", ">", ">="});

// A statement without a keyword starts as an expression does: with names, fields and calls. The
// first token outside brackets that is none of those tells the two apart.
bool IsExpression(std::string_view code) {
  using enum Token::Kind;
  if (code.starts_with("#!")) return false;
  LuaLexer lexer(code);
  int depth = 0;
  bool after_operand = false;
  for (Token token = lexer.Next(); token.kind != kEnd; token = lexer.Next()) {
    if (depth > 0) {
      depth += token.Nesting();
    } else if (token.kind == kName) {
      if (after_operand) return false;  // A second statement, as in "f() g()".
      after_operand = true;
    } else if (token.kind == kString || token.Nesting() > 0) {
      depth = token.Nesting();
      after_operand = true;
    } else if (token.Is(".") || token.Is(":") || token.Is(",")) {
      after_operand = false;
    } else if (token.Is(";")) {
      return lexer.Next().kind == kEnd;
    } else if (token.Is("function")) {
      return lexer.Next().Is("(");
    } else {
      return token.kind == kNumber || std::find(kExpressionWords.begin(), kExpressionWords.end(),
                                                token.text) != kExpressionWords.end();
    }
  }
  return true;
}

}  // namespace

std::string ToChunk(std::string_view code) {
  return std::string(IsExpression(code) ? "return " : "").append(code);
}

}  // namespace luad::client
