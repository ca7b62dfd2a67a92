// Reads lines from the terminal with libedit, which draws on standard error.

#pragma once

#include <histedit.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/bell.h"
#include "client/history.h"

namespace luad::client {

// Threads share the terminal through a mutex, which each must hold to call the editor. There may be
// only one editor at a time.
class LineEditor {
 public:
  struct Result {
    std::optional<std::string> line;  // Without its newline. None at Ctrl-D and for a bell.
    bool abandoned = false;           // A bell rang. It is left ringing.
  };

  // Either bell makes Read drop what has been typed.
  LineEditor(std::mutex& terminal, const InputHistory& history, const Bell& interrupt,
             const Bell& end);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // Lets go of the mutex while it waits for a key.
  Result Read(std::string prompt);

  [[nodiscard]] bool reading() const { return reading_; }

  // While reading: takes the input off the screen, and puts it back after `write`, which must end
  // its last line.
  void WriteAbove(absl::FunctionRef<void()> write);

 private:
  static LineEditor& Of(EditLine* editor);
  int ReadCharacter(wchar_t& character);
  [[nodiscard]] int RowOf(const wchar_t* place) const;

  std::mutex& terminal_;
  const Bell& interrupt_;
  const Bell& end_;
  const Bell redraw_;
  const std::unique_ptr<EditLine, decltype(&el_end)> editor_;
  std::string prompt_;
  bool reading_ = false;
  bool abandoned_ = false;
};

}  // namespace luad::client
