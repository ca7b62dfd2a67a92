#include "client/line_editor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cwchar>
#include <utility>

#include "client/console.h"

namespace luad::client {
namespace {

constexpr wchar_t kControlD = 4;
constexpr int kTabWidth = 8;

// What people expect from their shell, and libedit lacks.
constexpr auto kKeys = std::to_array<std::pair<const char*, const char*>>({
    {"^I", "ed-insert"},  // Pasted code has tabs.
    {"^R", "em-inc-search-prev"},
    {"^W", "ed-delete-prev-word"},
    {"\\e[1~", "ed-move-to-beg"},
    {"\\e[3~", "ed-delete-next-char"},
    {"\\e[4~", "ed-move-to-end"},
    {"\\e[1;5C", "em-next-word"},
    {"\\e[1;5D", "ed-prev-word"},
});

// libedit's own handlers (EL_SIGNAL) would pass each signal on to the whole process group, and
// would touch the editor from whichever thread they interrupt.
std::atomic<const Bell*> redraw_bell = nullptr;

void OnTerminalChange(int /*signal*/) {
  if (const Bell* bell = redraw_bell) bell->Ring();
}

}  // namespace

LineEditor::LineEditor(std::mutex& terminal, const InputHistory& history, const Bell& interrupt,
                       const Bell& end)
    : terminal_(terminal),
      interrupt_(interrupt),
      end_(end),
      editor_(el_init("luactl", stdin, stderr, stderr), el_end) {
  EditLine* editor = editor_.get();
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, ::history, history.entries());
  el_set(
      editor, EL_PROMPT, +[](EditLine* caller) { return Of(caller).prompt_.data(); });
  el_wset(
      editor, EL_GETCFN,
      +[](EditLine* caller, wchar_t* character) { return Of(caller).ReadCharacter(*character); });
  for (const auto& [key, action] : kKeys) el_set(editor, EL_BIND, key, action, nullptr);
  el_source(editor, nullptr);  // ~/.editrc

  redraw_bell = &redraw_;
  std::signal(SIGCONT, OnTerminalChange);
  std::signal(SIGWINCH, OnTerminalChange);
}

LineEditor::~LineEditor() { redraw_bell = nullptr; }

LineEditor& LineEditor::Of(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

LineEditor::Result LineEditor::Read(std::string prompt) {
  prompt_ = std::move(prompt);
  abandoned_ = false;
  reading_ = true;
  // libedit would show the prompt first, and the terminal would echo and edit the quickest keys.
  el_set(editor_.get(), EL_PREP_TERM, 1);
  int count = 0;
  const char* text = el_gets(editor_.get(), &count);
  reading_ = false;
  if (text == nullptr || abandoned_) {
    // Below all of the input, which stays on the screen.
    const LineInfoW& input = *el_wline(editor_.get());
    const int rows = abandoned_ ? RowOf(input.lastchar) - RowOf(input.cursor) : 0;
    std::fputs(std::string(static_cast<size_t>(rows) + 1, '\n').c_str(), stderr);
    return {.line = std::nullopt, .abandoned = abandoned_};
  }
  std::string line(text);
  if (line.ends_with('\n')) line.pop_back();
  return {.line = std::move(line)};
}

void LineEditor::WriteAbove(absl::FunctionRef<void()> write) {
  std::string erase = "\n";
  if (IsTerminal(stderr)) {
    const int row = RowOf(el_wline(editor_.get())->cursor);
    erase = row > 0 ? fmt::format("\r\x1b[{}A\x1b[J", row) : "\r\x1b[J";
  }
  std::fputs(erase.c_str(), stderr);
  write();
  el_set(editor_.get(), EL_REFRESH);
}

int LineEditor::ReadCharacter(wchar_t& character) {
  std::mbstate_t state = {};
  while (!abandoned_) {
    terminal_.unlock();
    const int ready = AwaitReadable(interrupt_.descriptor(), end_.descriptor(),
                                    redraw_.descriptor(), STDIN_FILENO);
    char byte = 0;
    const bool typed = ready == STDIN_FILENO && TEMP_FAILURE_RETRY(read(ready, &byte, 1)) == 1;
    terminal_.lock();
    if (ready == redraw_.descriptor()) {
      redraw_.Silence();
      WriteAbove([this] {
        el_resize(editor_.get());
        // After Ctrl-Z the terminal is as the shell left it, though libedit takes it to be raw.
        el_set(editor_.get(), EL_PREP_TERM, 0);
        el_set(editor_.get(), EL_PREP_TERM, 1);
      });
    } else if (ready == STDIN_FILENO) {
      if (!typed) return 0;
      const size_t length = std::mbrtowc(&character, &byte, 1, &state);
      // A Ctrl-D that was typed ahead, while the terminal still read whole lines, arrives as NUL.
      if (length == 0) character = kControlD;
      if (length <= 1) return 1;
      if (length == static_cast<size_t>(-1)) state = {};  // Not UTF-8.
    } else {
      abandoned_ = true;
    }
  }
  return -1;
}

// libedit does not tell where it has drawn, so this follows its layout.
int LineEditor::RowOf(const wchar_t* place) const {
  const int columns = TerminalWidth(stderr);
  int row = 0;
  int column = static_cast<int>(prompt_.size());
  for (const wchar_t* at = el_wline(editor_.get())->buffer; at < place; ++at) {
    int width = wcwidth(*at);
    if (*at == L'\n') {
      width = columns - column;
    } else if (*at == L'\t') {
      width = std::min(kTabWidth - column % kTabWidth, columns - column);
    } else if (width < 0) {
      width = 2;  // As in ^A.
    }
    column += width;
    if (column >= columns) {
      ++row;
      column = column > columns ? width : 0;
    }
  }
  return row;
}

}  // namespace luad::client
