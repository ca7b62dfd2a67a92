#include "runtime/http/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace luad::http {
namespace {

// With these, one request could pass for two, or for one to another host.
constexpr std::array kFramingHeaders = {
    "connection", "content-length",    "expect", "host", "keep-alive", "proxy-connection", "te",
    "trailer",    "transfer-encoding", "upgrade"};

bool IsToken(std::string_view text) {
  constexpr std::string_view kMarks = "!#$%&'*+-.^_`|~";
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return absl::ascii_isalnum(c) || kMarks.find(c) != std::string_view::npos;
  });
}

absl::Status TooLarge(std::string_view what, size_t bytes, size_t limit) {
  return absl::ResourceExhaustedError(
      fmt::format("{} {} bytes, past the limit of {}", what, bytes, FormatBytes(limit)));
}

}  // namespace

absl::StatusOr<Request> Request::From(const HttpRequest& given, const HttpLimits& limits) {
  size_t head_bytes = given.url.size();
  for (const auto& [name, value] : given.headers) {
    head_bytes += name.size() + value.size() + std::string_view(": \r\n").size();
  }
  if (head_bytes > limits.header_bytes) {
    return TooLarge("the URL and the headers have", head_bytes, limits.header_bytes);
  }
  if (given.body.size() > limits.body_bytes) {
    return TooLarge("the body has", given.body.size(), limits.body_bytes);
  }

  absl::StatusOr<Url> url = Url::Parse(given.url);
  if (!url.ok()) return url.status();
  Request request(*std::move(url));
  absl::Status status = request.SetMethod(given.method);
  for (const auto& [name, value] : given.headers) status.Update(request.AddHeader(name, value));
  if (!status.ok()) return status;
  // A server that ignores such a body reads it as the next request.
  if (!given.body.empty() &&
      (request.method_ == "GET" || request.method_ == "HEAD" || request.method_ == "TRACE")) {
    return absl::InvalidArgumentError(
        fmt::format("a {} request cannot have a body; give another method", request.method_));
  }
  request.body_ = given.body;
  request.footprint_ = given.body.size() + 4 * head_bytes +
                       given.headers.size() * (sizeof(std::string) + sizeof(curl_slist));
  return request;
}

bool Request::idempotent() const {
  constexpr std::array kMethods = {"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"};
  return std::ranges::count(kMethods, method_) != 0;
}

absl::Status Request::SetMethod(std::string_view method) {
  constexpr size_t kMostBytes = 32;
  if (method.size() > kMostBytes || !IsToken(method)) {
    return absl::InvalidArgumentError("the method must be one word, such as GET or POST");
  }
  method_ = method;
  absl::AsciiStrToUpper(&method_);
  if (method_ == "CONNECT") return absl::InvalidArgumentError("the method cannot be CONNECT");
  return absl::OkStatus();
}

absl::Status Request::AddHeader(std::string_view name, std::string_view value) {
  if (!IsToken(name)) {
    return absl::InvalidArgumentError("a header's name must be one word, such as Content-Type");
  }
  std::string line(name);
  if (std::ranges::any_of(kFramingHeaders, [&](const char* framing) {
        return absl::EqualsIgnoreCase(line, framing);
      })) {
    return absl::InvalidArgumentError(fmt::format("the header {} cannot be set", name));
  }
  if (std::ranges::any_of(value, [](char c) { return c != '\t' && absl::ascii_iscntrl(c); })) {
    return absl::InvalidArgumentError(
        fmt::format("the header {} has a line break or another control character", name));
  }
  // libcurl takes "Name:" to mean no header at all, and "Name;" to mean an empty one.
  if (value.find_first_not_of(" \t") == std::string_view::npos) {
    line += ';';
  } else {
    line.append(": ").append(value);
  }
  headers_.push_back(std::move(line));
  return absl::OkStatus();
}

absl::Status Request::Redirect(int status, const std::string& location) {
  absl::StatusOr<Url> next = url_.Follow(location);
  if (!next.ok()) return next.status();
  if (origin().tls && !next->origin().tls) {
    return absl::PermissionDeniedError("it leads from https to http");
  }
  if (next->origin() != origin()) headers_.clear();
  url_ = *std::move(next);
  if (status == 303 ? method_ != "HEAD" : status <= 302 && method_ == "POST") {
    method_ = "GET";
    body_.clear();
    std::erase_if(headers_, [](const std::string& line) {
      return absl::StartsWithIgnoreCase(line, "content-");
    });
  }
  return absl::OkStatus();
}

void Request::Configure(CURL* transfer) {
  curl_easy_setopt(transfer, CURLOPT_CURLU, url_.handle());
  curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, method_.c_str());
  if (method_ == "HEAD") curl_easy_setopt(transfer, CURLOPT_NOBODY, 1L);
  if (!body_.empty() || method_ == "POST" || method_ == "PUT" || method_ == "PATCH") {
    curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body_.size()));
    curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, body_.data());
  }
  // A range of a compressed body could not be inflated.
  if (std::ranges::none_of(headers_, [](const std::string& line) {
        return absl::StartsWithIgnoreCase(line, "range:");
      })) {
    curl_easy_setopt(transfer, CURLOPT_ACCEPT_ENCODING, "gzip");
  }

  // libcurl only reads the list, so it can point at the lines. The last two keep libcurl from
  // calling every body a form, and from waiting for leave to send a large one.
  header_list_.clear();
  header_list_.reserve(headers_.size() + 2);
  const auto add = [this](const char* line) {
    curl_slist& added = header_list_.emplace_back(curl_slist{const_cast<char*>(line), nullptr});
    if (header_list_.size() > 1) (&added - 1)->next = &added;
  };
  for (const std::string& line : headers_) add(line.c_str());
  add("Content-Type:");
  add("Expect:");
  curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, header_list_.data());
}

}  // namespace luad::http
