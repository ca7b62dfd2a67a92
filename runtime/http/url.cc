#include "runtime/http/url.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace luad::http {
namespace {

constexpr const char* kBadScheme = "the URL must start with http:// or https://";

bool IsHostCharacter(char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_'; }

}  // namespace

bool Origin::has_name() const {
  in_addr address{};
  return !host.starts_with('[') && inet_pton(AF_INET, host.c_str(), &address) != 1;
}

std::string Origin::ToString() const {
  std::string text = (tls ? "https://" : "http://") + host;
  return port == (tls ? kHttpsPort : kHttpPort) ? text : fmt::format("{}:{}", text, port);
}

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  if (std::ranges::any_of(text, [](char c) { return c == ' ' || absl::ascii_iscntrl(c); })) {
    return absl::InvalidArgumentError(
        "the URL has a space or a control character; percent-encode it");
  }
  const std::string whole(text);
  if (!absl::StartsWithIgnoreCase(whole, "http://") &&
      !absl::StartsWithIgnoreCase(whole, "https://")) {
    return absl::InvalidArgumentError(kBadScheme);
  }
  Url url(curl_url());
  if (absl::Status status = url.Set(whole, 0); !status.ok()) return status;
  return url;
}

absl::StatusOr<Url> Url::Follow(const std::string& location) const {
  Url next(curl_url_dup(handle()));
  // Servers do send spaces here, and every browser follows them.
  if (absl::Status status = next.Set(location, CURLU_ALLOW_SPACE); !status.ok()) return status;
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD}) {
    curl_url_set(next.handle(), part, next.origin_ == origin_ ? Get(part).get() : nullptr, 0);
  }
  return next;
}

absl::Status Url::Set(const std::string& text, unsigned flags) {
  const CURLUcode code = curl_url_set(handle(), CURLUPART_URL, text.c_str(),
                                      flags | CURLU_URLENCODE | CURLU_NON_SUPPORT_SCHEME);
  if (code != CURLUE_OK) {
    return absl::InvalidArgumentError(
        fmt::format("the URL is malformed: {}", curl_url_strerror(code)));
  }
  const std::string scheme = Get(CURLUPART_SCHEME).get();
  if (scheme != "http" && scheme != "https") return absl::InvalidArgumentError(kBadScheme);
  origin_.tls = scheme == "https";

  // libcurl would convert a host outside ASCII after the rules had seen it.
  const auto host = Get(CURLUPART_HOST);
  origin_.host = absl::AsciiStrToLower(host ? host.get() : "");
  if (origin_.host.starts_with('[')) {
    if (Get(CURLUPART_ZONEID)) return absl::InvalidArgumentError("the host cannot have a zone");
  } else if (origin_.host.empty() || !std::ranges::all_of(origin_.host, IsHostCharacter)) {
    return absl::InvalidArgumentError(
        "the host must be an IP address, or a name of ASCII letters, digits, '-', '_' and '.'");
  }

  int port = 0;
  const auto digits = Get(CURLUPART_PORT, CURLU_DEFAULT_PORT);
  if (!digits || !absl::SimpleAtoi(digits.get(), &port) || port == 0) {
    return absl::InvalidArgumentError("the port must be a number from 1 to 65535");
  }
  origin_.port = static_cast<uint16_t>(port);
  return absl::OkStatus();
}

Owned<char, curl_free> Url::Get(CURLUPart part, unsigned flags) const {
  char* text = nullptr;
  curl_url_get(handle(), part, &text, flags);
  return Owned<char, curl_free>(text);
}

}  // namespace luad::http
