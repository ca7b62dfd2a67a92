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
  if (address.starts_with(kUnix)) {
    std::error_code error;
    const auto path = std::filesystem::absolute(address.substr(kUnix.size()), error);
    if (!error) return fmt::format("{}{}", kUnix, path.lexically_normal().string());
  } else if (const size_t colon = address.rfind(':'); colon != std::string_view::npos) {
    if (IsHost(address.substr(0, colon)) && IsPort(address.substr(colon + 1))) {
      return std::string(address);
    }
  }
  return absl::InvalidArgumentError(
      fmt::format("the address '{}' is neither HOST:PORT nor unix:PATH", address));
}

bool IsLocalAddress(std::string_view address) {
  if (address.starts_with(kUnix)) return true;
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr ip{};
  if (inet_pton(AF_INET, host.c_str(), &ip) == 1) {
    return ip.s_addr == INADDR_ANY || ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "localhost" || host == "[::1]" || host == "[::]";
}

}  // namespace luad::client
