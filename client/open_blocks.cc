#include "client/open_blocks.h"

#include "client/lua_lexer.h"

namespace luad::client {

bool OpenBlocks::Add(std::string_view line) {
  // An open string or comment swallows the mark.
  unread_.append(line).append("\n;");
  LuaLexer lexer(unread_);
  int depth = depth_;
  bool reached_mark = false;
  for (Token token = lexer.Next(); token.kind != Token::Kind::kEnd; token = lexer.Next()) {
    depth += token.Nesting();
    if (token.Is("function") || token.Is("do") || token.Is("if") || token.Is("repeat")) ++depth;
    if (token.Is("end") || token.Is("until")) --depth;
    reached_mark = token.Is(";") && token.text.data() == &unread_.back();
  }
  unread_.pop_back();
  if (!reached_mark) return true;
  unread_.clear();
  depth_ = depth;
  return depth_ > 0;
}

}  // namespace luad::client
