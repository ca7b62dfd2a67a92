#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "client/commands/shared.h"
#include "client/input.h"
#include "client/value_parser.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(A script receives with channel.open(CHANNEL):recv(). Success means that the value
is queued in the daemon's memory. While the channel is full, send waits.

Examples:
  luactl send orders '{"id": 7, "items": ["tea"]}'
  luactl send orders @order.json
  luactl send --lines --close words < words.txt
  luactl send --close orders)";

class Send final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("CHANNEL", channel_, "The channel's name");
    line.Operand("VALUE", value_, "JSON, @FILE or @- holding JSON, or a bare word as a string");
    line.Flag("--lines", lines_, "Send each line of standard input as a string");
    line.Flag("--close", close_, "Close the channel afterwards");
    line.Duration("--timeout", timeout_, "How long to wait for room; 0 does not wait");
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (lines_ && value_) {
      return absl::InvalidArgumentError("--lines reads standard input, and takes no VALUE");
    }
    if (!lines_ && !value_ && !close_) {
      return absl::InvalidArgumentError("nothing to send: give a VALUE, --lines or --close");
    }
    if (auto status = CheckName("channel", channel_); !status.ok()) return status;

    v1::SendRequest request = NewRequest();
    request.set_close(close_);
    if (value_) {
      absl::StatusOr<std::string> packed = ParseValue(*value_);
      if (!packed.ok()) return packed.status();
      request.set_packed_value(*std::move(packed));
    }
    absl::Status status = lines_ ? SendLines(context) : absl::OkStatus();
    if (status.ok() && (value_ || close_)) status = context.client.Send(request);
    if (!status.ok()) return status;
    return ExitStatus::kSuccess;
  }

 private:
  [[nodiscard]] v1::SendRequest NewRequest() const {
    v1::SendRequest request;
    request.set_channel(channel_);
    if (timeout_) *request.mutable_timeout() = ToProto(*timeout_);
    return request;
  }

  // One batch at a time keeps the order, bounds memory and follows the receiver's pace.
  [[nodiscard]] absl::Status SendLines(const Context& context) const {
    v1::SendRequest request = NewRequest();
    size_t sent = 0;
    absl::Status status =
        ReadLines(STDIN_FILENO, InputName("-"), [&](const std::vector<std::string_view>& lines) {
          request.clear_packed_values();
          for (const std::string_view line : lines) request.add_packed_values(PackString(line));
          absl::Status result = context.client.Send(request);
          if (result.ok()) sent += lines.size();
          return result;
        });
    if (!status.ok() && sent > 0) {
      context.console.Notice(
          fmt::format("{} lines were queued before the batch that failed", sent));
    }
    return status;
  }

  std::string channel_;
  std::optional<std::string> value_;
  bool lines_ = false;
  bool close_ = false;
  std::optional<std::chrono::nanoseconds> timeout_;
};

}  // namespace

Verb SendVerb() {
  return {"send", "Send a value, or lines of text, to a named channel", kDetails, Make<Send>};
}

}  // namespace luad::client
