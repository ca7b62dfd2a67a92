#include "client/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "client/text.h"
#include "client/units.h"

namespace luad::client {
namespace {

constexpr int kBarWidth = 24;
constexpr std::chrono::seconds kProgressInterval{1};

bool Put(std::FILE* file, std::string_view bytes) {
  return std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fflush(file) == 0;
}

}  // namespace

bool IsTerminal(std::FILE* file) {
  const char* type = std::getenv("TERM");
  return isatty(fileno(file)) == 1 && (type == nullptr || std::string_view(type) != "dumb");
}

int TerminalWidth(std::FILE* file) {
  winsize size = {};
  ioctl(fileno(file), TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

Console::Console(std::FILE* out, std::FILE* err)
    : out_(out),
      err_(err),
      out_is_terminal_(isatty(fileno(out)) == 1),
      err_is_terminal_(isatty(fileno(err)) == 1),
      shows_bar_(IsTerminal(err)) {}

absl::Status Console::Write(std::string_view bytes) {
  SettleOutput();
  return Send(bytes);
}

absl::Status Console::WriteOutput(std::string_view bytes) {
  return out_is_terminal_ ? Send(filter_.Pass(bytes)) : Send(bytes);
}

absl::Status Console::Send(std::string_view bytes) {
  if (bytes.empty()) return absl::OkStatus();
  EraseBar();
  if (!Put(out_, bytes)) {
    const int error = errno;
    if (error == EPIPE) return absl::CancelledError("");
    return absl::UnknownError(
        fmt::format("cannot write to standard output: {}", std::generic_category().message(error)));
  }
  // A colour takes no room, and programs often end one after the newline.
  if (out_is_terminal_) bytes = WithoutFinalColours(bytes);
  if (!bytes.empty()) mid_line_ = !bytes.ends_with('\n');
  DrawBar();
  return absl::OkStatus();
}

// A terminal that has failed will fail the next write too.
void Console::SettleOutput() { Send(filter_.Settle()).IgnoreError(); }

absl::Status Console::WriteLine(std::string line) {
  SettleOutput();
  if (mid_line_) line.insert(line.begin(), '\n');
  line += '\n';
  return Write(line);
}

void Console::Report(std::string_view text) {
  SettleOutput();
  EraseBar();
  EndSharedLine();
  WriteError(fmt::format("{}\n", text));
  DrawBar();
}

void Console::Notice(std::string_view text) { Report(fmt::format("luactl: {}", Printable(text))); }

void Console::ShowProgress(double done, double total) {
  std::string text = fmt::format("{:.12g}", done);
  const int percent = total > 0 ? Percent(done, total) : 0;
  if (total > 0) text += fmt::format("/{:.12g} ({}%)", total, percent);

  if (!shows_bar_) {
    unreported_progress_ = std::move(text);
    const auto now = std::chrono::steady_clock::now();
    if (progress_reported_ && now - *progress_reported_ < kProgressInterval) return;
    progress_reported_ = now;
    ReportProgress();
    return;
  }
  // A bar that wraps could not be erased, so on a narrow terminal it shrinks.
  const int room = TerminalWidth(err_) - 1;
  const int width = std::min(kBarWidth, room - static_cast<int>(text.size() + 3));
  std::string bar = total > 0 ? text : "progress: " + text;
  if (total > 0 && width > 0) {
    const std::string filled(static_cast<size_t>(percent * width / 100), '#');
    bar = fmt::format("[{:<{}}] {}", filled, width, text);
  }
  bar_ = bar.substr(0, static_cast<size_t>(room));
  DrawBar();
}

void Console::EndProgress() {
  EraseBar();
  bar_.clear();
  ReportProgress();
}

void Console::Finish() {
  SettleOutput();
  EndProgress();
}

void Console::MakeRoomForPrompt() {
  Finish();
  EndSharedLine();
}

void Console::EndSharedLine() {
  if (out_is_terminal_ && err_is_terminal_ && std::exchange(mid_line_, false)) WriteError("\n");
}

void Console::DrawBar() {
  // The bar would wipe out the script's unfinished line.
  if (bar_.empty() || (out_is_terminal_ && mid_line_)) return;
  WriteError(fmt::format("{}{}", kEraseLine, bar_));
  bar_visible_ = true;
}

void Console::EraseBar() {
  if (std::exchange(bar_visible_, false)) WriteError(kEraseLine);
}

void Console::ReportProgress() {
  if (!unreported_progress_.empty()) Report("progress: " + std::exchange(unreported_progress_, {}));
}

// If this fails, there is nowhere to say so.
void Console::WriteError(std::string_view bytes) { Put(err_, bytes); }

}  // namespace luad::client
