#include "runtime/http/rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "luad/script.h"

namespace luad {
namespace {

constexpr size_t kNone = std::string_view::npos;

absl::Status Expected(std::string_view what) {
  return absl::InvalidArgumentError(fmt::format("expected [NAMESPACE=]HOST[:PORT], {}", what));
}

}  // namespace

absl::StatusOr<HttpRule> ParseHttpRule(std::string_view text) {
  if (text.find_first_of("/@?#") != kNone) {
    return Expected("such as api.example.com, and not a URL or a range of addresses");
  }
  if (text.find('*') != kNone) return Expected("without a wildcard: name each host");

  HttpRule rule = {.name_space = std::string(kDefaultNamespace), .host = {}, .port = {}};
  if (const size_t equals = text.find('='); equals != kNone) {
    if (equals == 0) return Expected("with a namespace before the '='");
    rule.name_space = text.substr(0, equals);
    text.remove_prefix(equals + 1);
  }
  if (!text.starts_with('[') && std::ranges::count(text, ':') > 1) {
    return Expected("with an IPv6 address in brackets, such as [::1]:8080");
  }
  if (const size_t colon = text.rfind(':'); colon != kNone && text.find(']', colon) == kNone) {
    const std::string digits(text.substr(colon + 1));
    int port = 0;
    if (!std::ranges::all_of(digits, absl::ascii_isdigit) || !absl::SimpleAtoi(digits, &port) ||
        port == 0 || port > UINT16_MAX) {
      return Expected("with a port from 1 to 65535");
    }
    rule.port = port;
    text = text.substr(0, colon);
  }
  // The parser of requests gives both sides the same spelling of an address.
  const auto url = http::Url::Parse(fmt::format("http://{}:{}/", text, http::kHttpPort));
  if (!url.ok()) return Expected("where HOST is an IP address or a name in ASCII");
  rule.host = url->origin().host;
  return rule;
}

absl::Status http::CheckAllowed(std::span<const HttpRule> rules, std::string_view name_space,
                                const Origin& origin) {
  const bool usual_port = origin.port == kHttpPort || origin.port == kHttpsPort;
  const auto allows = [&](const HttpRule& rule) {
    return rule.host == origin.host && rule.name_space == name_space &&
           (rule.port ? *rule.port == origin.port : usual_port);
  };
  if (std::ranges::any_of(rules, allows)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      fmt::format("{} is not allowed; start luad with --allow-http {}{}{}", origin.ToString(),
                  name_space == kDefaultNamespace ? "" : fmt::format("{}=", name_space),
                  origin.host, usual_port ? "" : fmt::format(":{}", origin.port)));
}

}  // namespace luad
