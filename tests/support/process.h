// Runs real programs in tests. Whatever goes wrong, waiting too long included, throws, which
// GoogleTest reports as a failure of the test.

#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace luad::test {

// Long enough for a loaded machine; a passing test never waits it out.
inline constexpr std::chrono::seconds kPatience{60};

// Polls `done` until it holds. False if it still does not after kPatience.
[[nodiscard]] bool Eventually(const std::function<bool()>& done);

struct ProcessOptions {
  // Laid over the test's own environment, from which every LUAD_ variable is left out.
  std::map<std::string, std::string> env = {};
  // All of standard input, unless `pipe_input` is set.
  std::string input = {};
  // Makes standard input a pipe, for Process::Write and CloseInput.
  bool pipe_input = false;
  // The working folder. Empty: the test's own.
  std::string directory = {};
};

struct ProcessResult {
  int status = 0;  // The exit status, or 128 plus the signal that ended the program.
  std::string out;
  std::string err;
};

// A running program. It never blocks on its output, and is killed with this object or with the
// thread that made it.
class Process {
 public:
  // `argv[0]` is a path, or a name to look up on PATH. A program that cannot run exits with 127.
  explicit Process(std::vector<std::string> argv, const ProcessOptions& options = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool Running();

  // What the program has written so far.
  [[nodiscard]] std::string Out() const;
  [[nodiscard]] std::string Err() const;

  // Wait until the program has written `text`, and throw if it ends without.
  void WaitForOut(std::string_view text) { WaitForText(out_, text); }
  void WaitForErr(std::string_view text) { WaitForText(err_, text); }

  void Write(std::string_view bytes) const;
  void CloseInput();
  void Signal(int signal);

  // Waits for the program's end. May be called again.
  ProcessResult Wait();

 private:
  void WaitForText(int file, std::string_view text);
  [[noreturn]] void Fail(std::string_view what) const;

  std::string name_;
  int in_ = -1;
  int out_;
  int err_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

// Runs a program to its end.
ProcessResult RunProgram(std::vector<std::string> argv, const ProcessOptions& options = {});

}  // namespace luad::test
