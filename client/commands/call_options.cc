#include "client/commands/call_options.h"

#include <fmt/core.h>

#include <utility>

#include "client/commands/shared.h"

namespace luad::client {

void CallOptions::Declare(CommandLine& line) {
  line.Operand("NAME", service_, "The service's name");
  line.Operand("FUNCTION", function_, "One of those that luactl services lists");
  line.Operands("VALUE", values_, "JSON, @FILE or @- holding JSON, or a bare word as a string");
  line.Duration("--timeout", timeout_, "Time on the clock for each call, such as 500ms or 1m");
  line.Count("--in-flight", in_flight_,
             fmt::format("The most calls at once; {} by default", BatchLimits().calls));
  line.Flag("--json", json_, "The same as -o json");
}

absl::StatusOr<v1::CallRequest> CallOptions::Request() const {
  if (in_flight() > kMaxStreamCalls) {
    return absl::InvalidArgumentError(fmt::format(
        "--in-flight: the daemon runs at most {} calls of one stream", kMaxStreamCalls));
  }
  if (auto status = CheckName("service", service_); !status.ok()) return status;
  if (auto status = CheckName("function", function_); !status.ok()) return status;
  absl::StatusOr<std::string> args = PackArguments(values_, /*as_values=*/true);
  if (!args.ok()) return args.status();
  v1::CallRequest call;
  call.set_service(service_);
  call.set_function(function_);
  call.set_packed_args(*std::move(args));
  if (timeout_) *call.mutable_timeout() = ToProto(*timeout_);
  return call;
}

}  // namespace luad::client
