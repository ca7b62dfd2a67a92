// Standard output and standard error, and the progress that is shown on the latter.

#pragma once

#include <chrono>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/output_filter.h"

namespace luad::client {

// Takes a progress bar off the terminal.
inline constexpr std::string_view kEraseLine = "\r\x1b[K";

// Whether `file` is a terminal that understands kEraseLine.
bool IsTerminal(std::FILE* file);

// The terminal's width in columns, or 80 if it does not say.
int TerminalWidth(std::FILE* file);

// Everything is flushed as it is written. For one thread at a time.
class Console {
 public:
  Console(std::FILE* out, std::FILE* err);

  // Writes to standard output. `bytes` must be safe on a terminal. If the reader has gone, the
  // error is CANCELLED with no message.
  absl::Status Write(std::string_view bytes);
  // The same for a line of its own, even after output that did not end with a newline.
  absl::Status WriteLine(std::string line);
  // The same for what a script printed: filtered for a terminal, and otherwise exact.
  absl::Status WriteOutput(std::string_view bytes);
  // Until this is called, the style is kStyled.
  void SetOutputStyle(OutputStyle style) { filter_ = OutputFilter(style); }
  [[nodiscard]] bool out_is_terminal() const { return out_is_terminal_; }
  // Whether the last line of standard output is unfinished.
  [[nodiscard]] bool mid_line() const { return mid_line_; }

  // Writes lines to standard error. `text` must be safe on a terminal and lack the last newline.
  void Report(std::string_view text);
  // Reports something that luactl itself has to say, which may hold any bytes.
  void Notice(std::string_view text);

  // A bar on a terminal; elsewhere a line, at most one a second. `total` is 0 if unknown.
  void ShowProgress(double done, double total);
  // Removes the bar, or reports the last progress if it was held back.
  void EndProgress();

  // Leaves the terminal with no bar and no colour.
  void Finish();

  // Leaves the terminal's cursor at the start of an empty line.
  void MakeRoomForPrompt();

 private:
  absl::Status Send(std::string_view bytes);
  void SettleOutput();
  void EndSharedLine();
  void DrawBar();
  void EraseBar();
  void ReportProgress();
  void WriteError(std::string_view bytes);

  std::FILE* const out_;
  std::FILE* const err_;
  const bool out_is_terminal_;
  const bool err_is_terminal_;
  const bool shows_bar_;
  OutputFilter filter_{OutputStyle::kStyled};
  bool mid_line_ = false;  // On standard output.
  std::string bar_;        // What belongs at the foot of the terminal.
  bool bar_visible_ = false;
  std::string unreported_progress_;
  std::optional<std::chrono::steady_clock::time_point> progress_reported_;
};

}  // namespace luad::client
