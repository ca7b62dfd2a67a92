#pragma once

#include <string>
#include <string_view>

namespace luad::client {

// Follows Lua source line by line, to tell without compiling it that it cannot be complete yet.
class OpenBlocks {
 public:
  // Whether the source so far ends inside a block, brackets, a string or a comment.
  bool Add(std::string_view line);

 private:
  int depth_ = 0;
  std::string unread_;  // The lines from the one in which an open string or comment starts.
};

}  // namespace luad::client
