// URLs as libcurl reads them. It is handed the parsed form, so what is checked is what is fetched.

#pragma once

#include <curl/curl.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/http/owned.h"

namespace luad::http {

inline constexpr uint16_t kHttpPort = 80;
inline constexpr uint16_t kHttpsPort = 443;

// The part of a URL that may be shown.
struct Origin {
  bool tls = false;
  std::string host;  // In lower case. An IPv6 address is in brackets.
  uint16_t port = 0;

  auto operator<=>(const Origin&) const = default;
  [[nodiscard]] bool has_name() const;
  // "https://example.com", "http://[::1]:8080".
  [[nodiscard]] std::string ToString() const;
};

// An absolute http or https URL. No error repeats any of its text.
class Url {
 public:
  static absl::StatusOr<Url> Parse(std::string_view text);

  // Where a Location header leads. It has this URL's credentials in the same origin, and none in
  // another.
  [[nodiscard]] absl::StatusOr<Url> Follow(const std::string& location) const;

  [[nodiscard]] const Origin& origin() const { return origin_; }
  [[nodiscard]] CURLU* handle() const { return handle_.get(); }

 private:
  explicit Url(CURLU* handle) : handle_(handle) {}

  absl::Status Set(const std::string& text, unsigned flags);
  [[nodiscard]] Owned<char, curl_free> Get(CURLUPart part, unsigned flags = 0) const;

  Owned<CURLU, curl_url_cleanup> handle_;
  Origin origin_;
};

}  // namespace luad::http
