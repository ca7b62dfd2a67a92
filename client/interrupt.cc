#include "client/interrupt.h"

#include <termios.h>

#include <csignal>
#include <string_view>
#include <tuple>

#include "client/exit_status.h"

namespace luad::client {
namespace {

// A signal handler can reach only globals.
std::atomic<InterruptCatcher*> current_catcher = nullptr;
std::atomic<const char*> parting_line = "luactl: interrupted\n";

// Never waits, as standard error may be what luactl is blocked on.
void Say(std::string_view text) {
  pollfd error{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  if (poll(&error, 1, 0) == 1) std::ignore = write(STDERR_FILENO, text.data(), text.size());
}

void Leave(std::string_view line) {
  Say(line);
  _exit(static_cast<int>(ExitStatus::kStopped));
}

void OnInterrupt(int /*signal*/) {
  const int saved_errno = errno;
  InterruptCatcher* catcher = current_catcher;
  // A terminal has echoed ^C. Where luactl edits a line it has not, and the editor ends the line.
  termios terminal;
  if (tcgetattr(STDERR_FILENO, &terminal) == 0 && (terminal.c_lflag & ECHO) != 0) Say("\n");
  if (catcher == nullptr || !catcher->Catch()) Leave(parting_line.load());
  errno = saved_errno;
}

}  // namespace

void HandleInterrupts() { std::signal(SIGINT, OnInterrupt); }

void SetPartingLine(const char* line) { parting_line = line; }

void LeaveUnlessStopped() {
  std::signal(SIGALRM, [](int) { Leave("luactl: the script has not ended yet; leaving\n"); });
  alarm(static_cast<unsigned>(kStopPatience.count()));
}

InterruptCatcher::InterruptCatcher(std::chrono::seconds patience) : patience_(patience) {
  current_catcher = this;
}

InterruptCatcher::~InterruptCatcher() { current_catcher = nullptr; }

void InterruptCatcher::Settle() {
  bell_.Silence();
  exits_from_ = Clock::time_point::max();
}

bool InterruptCatcher::Catch() {
  const Clock::time_point now = Clock::now();
  if (now >= exits_from_.load()) return false;
  if (exits_from_.load() == Clock::time_point::max()) exits_from_ = now + patience_;
  bell_.Ring();
  return true;
}

}  // namespace luad::client
