// luactl on a real pseudo-terminal, and what a user would see there.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/daemon.h"

namespace luad::test {

class Terminal {
 public:
  static constexpr size_t kColumns = 60;

  // `redirections` come after those that tie all three streams to the terminal.
  Terminal(const Daemon& daemon, const std::vector<std::string>& args,
           const std::string& redirections = "");
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  void Type(std::string_view keys) const;

  // All that luactl has written so far.
  const std::string& Bytes();
  // Every row so far, with no spaces at the ends of rows.
  std::string Screen();
  // Waits until the screen ends with `text`, and throws if it does not.
  void WaitFor(std::string_view text);
  // Waits for luactl's end, and gives its exit status.
  int Wait();

  // Whether the terminal echoes and reads whole lines, as a shell expects to find it.
  [[nodiscard]] bool Cooked() const;

 private:
  const int master_;
  const int slave_;  // Held open, so that the terminal outlasts luactl.
  Process process_;
  std::string written_;
};

}  // namespace luad::test
