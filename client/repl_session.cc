#include "client/repl_session.h"

#include <unistd.h>

#include <utility>
#include <vector>

#include "client/input.h"

namespace luad::client {
namespace {

constexpr size_t kLongStatementBytes = size_t{8} << 10;

}  // namespace

ReplSession::ReplSession(const Client& client, Console& console, Printer& printer)
    : stream_(client.OpenRepl()), console_(console), printer_(printer) {}

absl::StatusOr<ExitStatus> ReplSession::ReadTerminal(const v1::ReplRequest& start,
                                                     InputHistory& history) {
  if (Start(start)) {
    // An impatient second Ctrl-C must not cost the user all their variables.
    interrupts_.emplace(kStopPatience);
    Converse(history);
    interrupts_.reset();
  }
  return Finish();
}

absl::StatusOr<ExitStatus> ReplSession::ReadPipe(const v1::ReplRequest& start) {
  absl::Status reading;
  bool running = Start(start);
  if (running) {
    reading =
        ReadLines(STDIN_FILENO, InputName("-"), [&](const std::vector<std::string_view>& lines) {
          for (const std::string_view line : lines) running = running && Enter(line);
          return running ? absl::OkStatus() : absl::CancelledError();
        });
  }
  if (running && reading.ok() && incomplete_ && sent_bytes_ < input_.size()) running = Send();
  if (running && reading.ok() && incomplete_) {
    const std::lock_guard lock(mutex_);
    printing_.Update(printer_.Failure(*incomplete_));
    NoteFailedLine(*incomplete_);
  }
  absl::StatusOr<ExitStatus> result = Finish();
  if (running && !reading.ok()) return reading;
  if (result.ok() && *result == ExitStatus::kSuccess) return first_failed_line_;
  return result;
}

void ReplSession::Converse(InputHistory& history) {
  std::unique_lock lock(mutex_);
  editor_.emplace(mutex_, history, interrupts_->bell(), ended_);
  console_.Report("Lua 5.4 on luad. Ctrl-C stops a line, and Ctrl-D leaves.");
  for (bool running = true; running;) {
    console_.MakeRoomForPrompt();
    const LineEditor::Result typed = editor_->Read(incomplete_ ? ">> " : "> ");
    if (typed.line) {
      lock.unlock();
      running = Enter(*typed.line);
      lock.lock();
    } else {
      running = typed.abandoned && interrupts_->bell().Silence();
      incomplete_.reset();
    }
    interrupts_->Settle();
    if (incomplete_ || input_.empty()) continue;
    if (const absl::Status status = history.Add(std::exchange(input_, {})); !status.ok()) {
      console_.Notice(std::string(status.message()));
    }
  }
  editor_.reset();
}

bool ReplSession::Start(const v1::ReplRequest& start) {
  listener_ = std::jthread([this] { Listen(); });
  return stream_->Write(start) && AwaitReply();
}

bool ReplSession::Enter(std::string_view line) {
  if (incomplete_) {
    input_.append("\n").append(line);
  } else {
    input_ = line;
    blocks_ = {};
  }
  // The daemon compiles a statement anew for each line, which would take quadratic time. A long
  // one that is plainly unfinished goes only now and then, for its mistakes to be found.
  const bool open = blocks_.Add(line);
  const bool recent = sent_bytes_ > kLongStatementBytes && input_.size() < sent_bytes_ * 9 / 8;
  return input_.empty() || (incomplete_ && open && recent) || Send();
}

bool ReplSession::Send() {
  sent_bytes_ = input_.size();
  v1::ReplRequest request;
  request.set_line_bytes(input_);
  return stream_->Write(request) && AwaitReply();
}

bool ReplSession::AwaitReply() {
  const int interrupt = interrupts_ ? interrupts_->bell().descriptor() : -1;
  while (true) {
    const int ready = AwaitReadable(replied_.descriptor(), ended_.descriptor(), interrupt);
    if (!interrupts_ || ready != interrupt) break;
    interrupts_->bell().Silence();
    v1::ReplRequest request;
    request.set_interrupt(true);
    stream_->Write(request);
  }
  const std::lock_guard lock(mutex_);
  if (!replied_.Silence()) return false;
  incomplete_ = std::exchange(answered_incomplete_, std::nullopt);
  return true;
}

absl::StatusOr<ExitStatus> ReplSession::Finish() {
  stream_->CloseWrites();
  listener_.join();
  absl::Status status = stream_->Finish();
  if (!printing_.ok()) return printing_;
  if (finished_ > ExitStatus::kSuccess) console_.Notice("that has ended the REPL");
  if (finished_) return *finished_;
  if (!status.ok()) return status;
  return absl::DataLossError("the stream ended before the script did");
}

void ReplSession::NoteFailedLine(const v1::Error& error) {
  if (first_failed_line_ == ExitStatus::kSuccess) {
    first_failed_line_ = ExitStatusOfKind(error.kind());
  }
}

void ReplSession::Listen() {
  std::string last_error;
  for (v1::ReplResponse event; stream_->Read(event);) {
    const std::lock_guard lock(mutex_);
    if (!printing_.ok()) continue;
    if (event.has_answer()) last_error = event.answer().error().message();
    // A line that ends the script has said why already.
    const bool repeats =
        event.finished().has_error() && event.finished().error().message() == last_error;
    if (!repeats) Show(event);
    if (!printing_.ok()) {
      stream_->Cancel();
    } else if (event.has_finished()) {
      finished_ = ExitStatusOfReply(event.finished());
    } else if (event.has_started() || event.has_answer()) {
      if (event.answer().incomplete()) {
        answered_incomplete_ = event.answer().error();
      } else if (event.answer().has_error()) {
        NoteFailedLine(event.answer().error());
      }
      replied_.Ring();
    }
  }
  ended_.Ring();
}

void ReplSession::Show(const v1::ReplResponse& event) {
  if (!editor_ || !editor_->reading()) {
    printing_ = printer_.Event(event);
  } else if (!event.has_progress()) {  // The prompt is where the bar would be.
    editor_->WriteAbove([&] {
      printing_ = printer_.Event(event);
      console_.MakeRoomForPrompt();
    });
  }
}

}  // namespace luad::client
