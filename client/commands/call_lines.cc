#include "client/commands/call_lines.h"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "client/answer_window.h"
#include "client/call_check.h"
#include "client/input.h"
#include "client/interrupt.h"
#include "client/value_parser.h"

namespace luad::client {
namespace {

// One thread reads and prints by turns. So while standard output is full, no input is taken.
class LineCaller {
 public:
  LineCaller(const Context& context, v1::CallRequest call, size_t in_flight)
      : context_(context),
        call_(std::move(call)),
        window_(in_flight),
        // The window fills first. Waiting in Submit would hold back answers that are ready.
        batcher_(
            context.client.NewCallBatcher({.calls = in_flight, .bytes = AnswerWindow::kBytes})) {}

  absl::StatusOr<ExitStatus> Run() {
    const absl::Status reading = ReadLines(STDIN_FILENO, InputName("-"),
                                           [this](const auto& lines) { return OnLines(lines); },
                                           {.await_input = [this] { return AwaitInput(); },
                                            .on_long_line = [this] { return OnLongLine(); }});
    Drain();
    if (!printing_.ok()) return printing_;
    if (interrupted()) {
      context_.console.Notice(fmt::format(
          "interrupted; {} may have run",
          last_shown_line_ > 0 ? fmt::format("lines after {}", last_shown_line_) : "some lines"));
      return ExitStatus::kStopped;
    }
    if (!broken_.ok() && last_shown_line_ > 0) {
      context_.console.Notice(fmt::format("no answers after line {}", last_shown_line_));
    }
    if (!broken_.ok()) return broken_;
    return Printed(reading, first_failure_);
  }

 private:
  [[nodiscard]] bool interrupted() const { return batcher_ == nullptr; }

  // An error once no more lines are to be called.
  [[nodiscard]] absl::Status health() const {
    if (interrupted()) return absl::CancelledError();
    return printing_.ok() ? broken_ : printing_;
  }

  absl::Status AwaitInput() {
    while (health().ok() && AwaitAnswers(STDIN_FILENO)) {
    }
    return health();
  }

  absl::Status OnLines(const std::vector<std::string_view>& lines) {
    for (std::string_view line : lines) {
      ++line_;
      // Files that were joined have a mark each.
      if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
      if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
      if (absl::Status status = Start(PackJsonArrayLine(line)); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  absl::Status OnLongLine() {
    ++line_;
    return Start(TooLarge("the line"));
  }

  // Makes the current line's call, or puts its error in the call's place.
  absl::Status Start(absl::StatusOr<std::string> args) {
    absl::Status sending = args.status();
    call_.set_packed_args(std::move(args).value_or(""));
    const size_t bytes = BytesInMessage(call_);
    // If the daemon ends the stream over this line's size, no other line must be on it.
    const bool alone = bytes > kAlwaysAcceptedBytes;
    if (alone) Drain();
    while (health().ok() && !window_.HasRoom()) AwaitAnswers();
    if (!health().ok()) return health();

    alone_ = alone;
    const uint64_t place = window_.Reserve(line_, bytes);
    if (sending.ok()) {
      sending = batcher_->Submit(call_, [this, place](const auto& got) { OnAnswer(place, got); });
    }
    if (!sending.ok()) window_.Deliver(place, {.failure = FailureOf(sending)});
    if (alone) Drain();
    return health();
  }

  // On the batcher's thread.
  void OnAnswer(uint64_t place, const absl::StatusOr<v1::CallResponse*>& answer) {
    if (!answer.ok()) {
      window_.Deliver(place, {.failure = FailureOf(answer.status()), .broken = answer.status()});
      return;
    }
    window_.Deliver(place, {.packed_results = std::move(*(*answer)->mutable_packed_results()),
                            .failure = FailureOf(**answer)});
  }

  void Drain() {
    while (printing_.ok() && !window_.empty()) AwaitAnswers();
  }

  // False if `input` can be read first.
  bool AwaitAnswers(int input = -1) {
    const int ctrl_c = interrupted() ? -1 : interrupts_.bell().descriptor();
    const int ready = AwaitReadable(ctrl_c, window_.bell().descriptor(), input);
    if (ready == input) return false;
    // That cancels the calls in flight. The answers that wait behind them can then be shown.
    if (ready == ctrl_c) batcher_.reset();
    ShowReady();
    return true;
  }

  // The lines that a broken stream lost are shown only to keep later answers in their places.
  // Otherwise a daemon that is down would be reported once for every line in flight.
  void ShowReady() {
    size_t count = 0;
    for (LineAnswer& answer : window_.TakeReady()) {
      if (answer.failure && first_failure_ == ExitStatus::kSuccess) {
        first_failure_ = answer.failure->exit_status;
      }
      if (alone_ && absl::IsResourceExhausted(answer.broken)) answer.broken = absl::OkStatus();
      broken_.Update(answer.broken);
      const bool was_sent = !answer.failure || answer.failure->exit_status != ExitStatus::kUsage;
      if (broken_.ok() || (answer.broken.ok() && was_sent)) count = unshown_.size() + 1;
      unshown_.push_back(std::move(answer));
    }
    if (count == 0) return;
    last_shown_line_ = unshown_[count - 1].line;
    printing_ = context_.printer.Answers({unshown_.data(), count});
    unshown_.erase(unshown_.begin(), unshown_.begin() + static_cast<ptrdiff_t>(count));
  }

  const Context& context_;
  v1::CallRequest call_;
  uint64_t line_ = 0;
  uint64_t last_shown_line_ = 0;
  bool alone_ = false;  // The window holds one large call and no other.
  std::vector<LineAnswer> unshown_;
  ExitStatus first_failure_ = ExitStatus::kSuccess;
  absl::Status broken_;
  absl::Status printing_;
  const InterruptCatcher interrupts_{std::chrono::seconds(0)};
  AnswerWindow window_;
  std::unique_ptr<CallBatcher> batcher_;  // Last, as its callbacks use the window.
};

}  // namespace

absl::StatusOr<ExitStatus> CallLines(const Context& context, v1::CallRequest call,
                                     size_t in_flight) {
  return LineCaller(context, std::move(call), in_flight).Run();
}

}  // namespace luad::client
