#include "client/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <filesystem>

namespace luad::client {
namespace {

constexpr std::string_view kUnix = "unix:";

bool IsPort(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  return error == std::errc() && end == text.data() + text.size() && port != 0;
}

bool IsHost(std::string_view text) {
  if (text.starts_with('[')) return text.ends_with(']');
  return !text.empty() && text.find_first_of(":/ ") == std::string_view::npos;
}

}  // namespace

absl::StatusOr<std::string> NormalizeAddress(std::string_view address) {
  if (IsUnixAddress(address)) {
    std::error_code error;
    const auto path = std::filesystem::absolute(address.substr(kUnix.size()), error);
    if (!error) return fmt::format("{}{}", kUnix, path.lexically_normal().string());
  } else if (const std::string_view place = PlaceOf(address); !IsUnixAddress(place)) {
    const size_t colon = place.rfind(':');
    if (colon != std::string_view::npos && IsHost(place.substr(0, colon)) &&
        IsPort(place.substr(colon + 1))) {
      return std::string(address);
    }
  }
  return absl::InvalidArgumentError(
      fmt::format("the address '{}' is not HOST:PORT, tls://HOST:PORT or unix:PATH", address));
}

bool IsUnixAddress(std::string_view address) { return address.starts_with(kUnix); }

bool IsLocalAddress(std::string_view address) {
  if (IsUnixAddress(address)) return true;
  const std::string host(HostOf(address));
  in_addr ip{};
  if (inet_pton(AF_INET, host.c_str(), &ip) == 1) {
    return ip.s_addr == INADDR_ANY || ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "localhost" || host == "::1" || host == "::";
}

std::string_view PlaceOf(std::string_view address) {
  return address.substr(IsTlsAddress(address) ? kTlsScheme.size() : 0);
}

std::string_view HostOf(std::string_view address) {
  const std::string_view place = PlaceOf(address);
  const std::string_view host = place.substr(0, place.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

absl::StatusOr<bool> NeedsTls(std::string_view address, bool tls, bool plaintext) {
  tls = tls || IsTlsAddress(address);
  if (tls && plaintext) {
    return absl::InvalidArgumentError(
        fmt::format("{} cannot be reached both with TLS and in plaintext", address));
  }
  if (tls && IsUnixAddress(address)) {
    return absl::InvalidArgumentError(
        fmt::format("{} is a unix socket, which has no TLS", address));
  }
  return tls || (!plaintext && !IsLocalAddress(address));
}

}  // namespace luad::client
