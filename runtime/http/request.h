// A request that is safe to send, and how redirects change it.

#pragma once

#include <curl/curl.h>

#include <string>
#include <vector>

#include "luad/http.h"
#include "runtime/http/url.h"

namespace luad::http {

class Request {
 public:
  // Checks and copies a request. No error repeats text that may be a secret.
  static absl::StatusOr<Request> From(const HttpRequest& given, const HttpLimits& limits);

  // Makes it the request that follows a redirect. The rules are the caller's to check.
  absl::Status Redirect(int status, const std::string& location);

  // The transfer points into the request, which must not change or move while that runs.
  void Configure(CURL* transfer);

  [[nodiscard]] const Origin& origin() const { return url_.origin(); }
  [[nodiscard]] const std::string& method() const { return method_; }
  [[nodiscard]] bool has_body() const { return !body_.empty(); }
  // Whether sending it twice does no more than sending it once.
  [[nodiscard]] bool idempotent() const;
  // About how much memory it takes, with libcurl's copies.
  [[nodiscard]] size_t footprint() const { return footprint_; }

 private:
  explicit Request(Url url) : url_(std::move(url)) {}

  absl::Status SetMethod(std::string_view method);
  absl::Status AddHeader(std::string_view name, std::string_view value);

  Url url_;
  std::string method_;
  std::vector<std::string> headers_;  // Lines, as CURLOPT_HTTPHEADER takes them.
  std::vector<curl_slist> header_list_;
  std::string body_;
  size_t footprint_ = 0;
};

}  // namespace luad::http
