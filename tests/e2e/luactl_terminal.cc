#include "tests/e2e/luactl_terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

namespace luad::test {
namespace {

// As much of an xterm as luactl and libedit use. Every character is one column wide.
class Emulator {
 public:
  explicit Emulator(std::string_view bytes) {
    while (!bytes.empty()) bytes.remove_prefix(Step(bytes));
  }

  [[nodiscard]] std::string Text() const {
    std::string text;
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (row > 0) text += '\n';
      for (const std::string& cell : rows_[row]) text += cell;
      text.erase(text.find_last_not_of(' ') + 1);
    }
    return text;
  }

 private:
  // Returns how many bytes it took.
  size_t Step(std::string_view bytes) {
    if (bytes.starts_with("\x1B[")) {
      const size_t end = bytes.find_first_not_of("0123456789", 2);
      if (end == std::string_view::npos) return bytes.size();
      Control(bytes[end], end == 2 ? 1 : std::stoul(std::string(bytes.substr(2, end - 2))));
      return end + 1;
    }
    size_t length = 1;
    while (length < bytes.size() && (bytes[length] & 0xC0) == 0x80) ++length;
    if (bytes[0] == '\r') {
      column_ = 0;
    } else if (bytes[0] == '\n') {
      Down();
    } else if (bytes[0] == '\b') {
      Control('D', 1);
    } else if (bytes[0] != '\a') {
      if (column_ == Terminal::kColumns) {
        column_ = 0;
        Down();
      }
      Row()[column_++] = bytes.substr(0, length);
    }
    return length;
  }

  void Control(char command, size_t count) {
    const auto cursor = Row().begin() + static_cast<ptrdiff_t>(column_);
    switch (command) {
      case 'A':
        row_ -= std::min(count, row_);
        break;
      case 'C':
        column_ = std::min(column_ + count, Terminal::kColumns - 1);
        break;
      case 'D':
        column_ -= std::min(count, column_);
        break;
      case 'G':
        column_ = count - 1;
        break;
      case 'J':
        rows_.resize(row_ + 1);
        [[fallthrough]];
      case 'K':
        std::fill(cursor, Row().end(), " ");
        break;
      case 'P':
        Row().erase(cursor, cursor + static_cast<ptrdiff_t>(count));
        break;
      case '@':
        Row().insert(cursor, count, " ");
        break;
      default:
        throw std::runtime_error(std::string("unknown terminal command ") + command);
    }
  }

  void Down() { rows_.resize(std::max(rows_.size(), ++row_ + 1)); }

  std::vector<std::string>& Row() {
    rows_[row_].resize(Terminal::kColumns, " ");
    return rows_[row_];
  }

  std::vector<std::vector<std::string>> rows_{1};
  size_t row_ = 0;
  size_t column_ = 0;
};

int OpenSlave(int master) {
  const winsize size = {.ws_row = 24, .ws_col = Terminal::kColumns, .ws_xpixel = 0, .ws_ypixel = 0};
  if (unlockpt(master) != 0 || ioctl(master, TIOCSWINSZ, &size) != 0) {
    throw std::runtime_error("cannot make a pseudo-terminal");
  }
  return open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);
}

// The first terminal that a session's leader opens becomes the one whose Ctrl-C it gets.
std::vector<std::string> OnTerminal(int master, const std::vector<std::string>& args,
                                    const std::string& redirections) {
  std::vector<std::string> argv = {
      "setsid",        "bash",      "-c", R"(exec "$@" <>"$0" >&0 2>&0 )" + redirections,
      ptsname(master), LuactlPath()};
  argv.insert(argv.end(), args.begin(), args.end());
  return argv;
}

}  // namespace

Terminal::Terminal(const Daemon& daemon, const std::vector<std::string>& args,
                   const std::string& redirections)
    : master_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)),
      slave_(OpenSlave(master_)),
      process_(OnTerminal(master_, args, redirections),
               {.env = {{"LUAD_ADDR", daemon.address()},
                        {"LUAD_TOKEN", daemon.token()},
                        {"XDG_STATE_HOME", daemon.state_home()},
                        {"EDITRC", "/dev/null"},
                        {"LC_ALL", "C"},
                        {"TERM", "xterm"}}}) {}

Terminal::~Terminal() {
  close(slave_);
  close(master_);
}

void Terminal::Type(std::string_view keys) const {
  if (write(master_, keys.data(), keys.size()) != std::ssize(keys)) {
    throw std::runtime_error("cannot type");
  }
}

const std::string& Terminal::Bytes() {
  std::array<char, 4096> block;
  for (ssize_t size = 0; (size = read(master_, block.data(), block.size())) > 0;) {
    written_.append(block.data(), static_cast<size_t>(size));
  }
  return written_;
}

std::string Terminal::Screen() { return Emulator(Bytes()).Text(); }

void Terminal::WaitFor(std::string_view text) {
  bool shown = false;
  const auto done = [&] {
    const bool ended = !process_.Running();
    shown = Screen().ends_with(text);
    return shown || ended;
  };
  if (!Eventually(done) || !shown) {
    throw std::runtime_error("the screen does not end with '" + std::string(text) + "':\n" +
                             Screen());
  }
}

int Terminal::Wait() { return process_.Wait().status; }

bool Terminal::Cooked() const {
  termios modes = {};
  return tcgetattr(slave_, &modes) == 0 && (modes.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON);
}

}  // namespace luad::test
