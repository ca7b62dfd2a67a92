#include "client/commands/follow.h"
#include "client/commands/shared.h"
#include "client/interrupt.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"help(Output goes to standard output and log lines to standard error, as with run. The
exit status does not depend on how a job ended, and Ctrl-C does not cancel it.
On a terminal, output is plain text in lines that start with [out]; see --raw.

Examples:
  luactl logs -f "$(luactl submit crunch.lua)"
  luactl logs --timestamps calc 2>&1 | less)help";

class Logs final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("ID", id_, "A job's id, or a service's name or id");
    line.Flag("-f,--follow", follow_, "Go on until the job ends or the service is removed");
    line.Flag("-t,--timestamps", timestamps_, "Start each line with its time, in UTC");
    follower_.Declare(line);
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("job or service", id_); !status.ok()) return status;
    SetPartingLine("luactl: stopped following; nothing was cancelled\n");
    if (!context.raw) context.printer.MarkOutput();
    if (timestamps_) context.printer.ShowTimes();
    v1::WatchRequest request;
    request.set_id(id_);
    request.set_no_follow(!follow_);
    return Printed(follower_.Follow(context, request).status());
  }

 private:
  std::string id_;
  bool follow_ = false;
  bool timestamps_ = false;
  Follower follower_;
};

}  // namespace

Verb LogsVerb() {
  return {"logs", "Show what a job or a service has written", kDetails, Make<Logs>};
}

}  // namespace luad::client
