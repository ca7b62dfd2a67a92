#include <utility>

#include "client/commands/call_options.h"
#include "client/interrupt.h"
#include "client/load.h"

namespace luad::client {
namespace {

constexpr std::chrono::seconds kDefaultDuration{5};

constexpr std::string_view kDetails =
    R"(Every answer starts another call, and the calls are real: they change what the
function changes. Ctrl-C stops early and prints what was measured.

Examples:
  luactl bench calc add 2 3
  luactl bench --in-flight 1 --count 10000 calc add 2 3
  luactl bench --duration 1m --json orders price @order.json)";

class Bench final : public Command {
 public:
  void Declare(CommandLine& line) override {
    options_.Declare(line);
    line.Duration("--duration", duration_, "How long to call; 5s unless --count is given");
    line.Count("--count", count_, "How many calls to make");
  }

  [[nodiscard]] bool wants_json() const override { return options_.json(); }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (duration_ && duration_->count() == 0) {
      return absl::InvalidArgumentError("--duration must be above 0");
    }
    if (!duration_ && !count_) duration_ = kDefaultDuration;
    absl::StatusOr<v1::CallRequest> call = options_.Request();
    if (!call.ok()) return call.status();

    // Connects, so that the handshake is in no call's latency.
    absl::Status reached = context.client.ListServices({}).status();
    if (IsUnreachable(reached)) return reached;

    const InterruptCatcher interrupts(std::chrono::seconds(0));
    const absl::StatusOr<LoadResult> result =
        RunLoad(context.client, {*std::move(call), options_.in_flight(), count_, duration_},
                interrupts.bell());
    if (!result.ok()) return result.status();
    absl::Status status = context.printer.Measured(result->report);
    status.Update(result->error);
    return Printed(status, result->cut_short ? ExitStatus::kStopped : result->first_failure);
  }

 private:
  CallOptions options_;
  std::optional<std::chrono::nanoseconds> duration_;
  std::optional<uint32_t> count_;
};

}  // namespace

Verb BenchVerb() {
  return {"bench", "Load a service and print its rate and latency", kDetails, Make<Bench>};
}

}  // namespace luad::client
