// What ps, services, deploy, inspect and token show to people, as text that is safe on a terminal.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

// Whole lines.
std::string ListScripts(std::span<const v1::ScriptInfo> scripts, absl::Time now);
std::string ListServices(std::span<const v1::Service> services, absl::Time now);
std::string ListTokens(std::span<const v1::Token> tokens, absl::Time now);
std::string DescribeTasks(const v1::InspectResponse& inspection, absl::Time now,
                          absl::TimeZone zone);

// These lack the last newline.
std::string DescribeDeploy(const v1::Service& service);
std::string DescribeNewToken(const v1::Token& token);
std::string DescribeStack(std::string_view heading, std::string_view traceback);

}  // namespace luad::client
