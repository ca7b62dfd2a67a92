#include "client/commands/follow.h"
#include "client/commands/shared.h"
#include "client/interrupt.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"help(It shows the job's progress meanwhile; for its output, see luactl logs. Neither
Ctrl-C nor --timeout cancels the job.

Examples:
  luactl wait "$(luactl submit crunch.lua)"
  luactl wait --timeout 10s "$id")help";

class Wait final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("ID", id_, "The job's id");
    line.Duration("--timeout", timeout_, "How long to wait; 0 does not wait");
    follower_.Declare(line);
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("job", id_); !status.ok()) return status;
    SetPartingLine("luactl: stopped waiting; the job was not cancelled\n");
    // Watch would take a service's name too, and never end.
    v1::GetRequest get;
    get.set_id(id_);
    get.set_packed(true);
    absl::StatusOr<v1::Job> job = context.client.Get(get);
    if (!job.ok()) return job.status();
    if (job->has_error() || !job->packed_results().empty()) {
      return Printed(context.printer.Event(EndOf(*job)), ExitStatusOfReply(*job));
    }

    v1::WatchRequest watch;
    watch.set_id(id_);
    watch.set_progress_only(true);
    absl::StatusOr<ExitStatus> result = follower_.Follow(context, watch, timeout_);
    if (!absl::IsDeadlineExceeded(result.status())) return result;
    return absl::DeadlineExceededError("timed out waiting; the job was not cancelled");
  }

 private:
  static v1::RunResponse EndOf(v1::Job& job) {
    v1::RunResponse event;
    v1::RunResponse::Finished& finished = *event.mutable_finished();
    finished.mutable_packed_results()->swap(*job.mutable_packed_results());
    if (job.has_error()) *finished.mutable_error() = job.error();
    *finished.mutable_usage() = job.info().usage();
    return event;
  }

  std::string id_;
  std::optional<std::chrono::nanoseconds> timeout_;
  Follower follower_;
};

}  // namespace

Verb WaitVerb() {
  return {"wait", "Wait for a job, print its results and exit as run would", kDetails, Make<Wait>};
}

}  // namespace luad::client
