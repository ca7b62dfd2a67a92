#include "runtime/http/response.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"

namespace luad::http {
namespace {

constexpr std::array kRedirects = {301, 302, 303, 307, 308};

// Reading this much of a redirect's body is cheaper than a new connection.
constexpr size_t kMostDroppedBytes = 4 * kKiB;

// What keeps track of a header, here and in libcurl. Both have a copy of its text besides.
constexpr size_t kHeaderOverheadBytes = 192;

std::string_view Trim(std::string_view text) {
  const auto trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

}  // namespace

ResponseReader::ResponseReader(CURL* transfer, const HttpLimits& limits, bool follow_redirects,
                               Payer& payer)
    : transfer_(transfer), limits_(limits), follow_redirects_(follow_redirects), payer_(payer) {
  curl_easy_setopt(transfer, CURLOPT_HEADERFUNCTION, Receive<&ResponseReader::OnLine>);
  curl_easy_setopt(transfer, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, Receive<&ResponseReader::OnBody>);
  curl_easy_setopt(transfer, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(transfer, CURLOPT_HTTP_CONTENT_DECODING, 0L);
}

bool ResponseReader::skipped_body() const {
  return location_ != nullptr && body_bytes_ > kMostDroppedBytes;
}

// Interim responses and trailers come this way too. They count, but are not kept.
bool ResponseReader::OnLine(std::string_view line) {
  header_bytes_ += line.size();
  if (header_bytes_ > limits_.header_bytes) return RefuseSize("headers are", limits_.header_bytes);
  if (!payer_.Pay(2 * line.size() + kHeaderOverheadBytes)) return false;
  if (has_headers()) return true;
  if (!std::exchange(in_headers_, true)) {
    response_.headers.clear();
    repeats_.clear();
    last_value_ = nullptr;
  } else if (line.starts_with('\r') || line.starts_with('\n')) {
    return EndHeaders();
  } else {
    AddHeader(line);
  }
  return true;
}

void ResponseReader::AddHeader(std::string_view line) {
  if (line.starts_with(' ') || line.starts_with('\t')) {
    if (last_value_ != nullptr) last_value_->append(" ").append(Trim(line));
    return;
  }
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return;
  std::string name(Trim(line.substr(0, colon)));
  absl::AsciiStrToLower(&name);
  const auto [header, is_new] = response_.headers.try_emplace(std::move(name));
  last_value_ = &header->second;
  if (!is_new && (header->first == "location" || header->first == "content-length")) {
    last_value_ = &repeats_.emplace_back(header->first, "").second;
  } else if (!is_new) {
    // A cookie's date has a comma of its own.
    last_value_->append(header->first == "set-cookie" ? "\n" : ", ");
  }
  last_value_->append(Trim(line.substr(colon + 1)));
}

bool ResponseReader::EndHeaders() {
  in_headers_ = false;
  long status = 0;
  curl_easy_getinfo(transfer_, CURLINFO_RESPONSE_CODE, &status);
  response_.status = static_cast<int>(status);
  const bool follow = follow_redirects_ && std::ranges::count(kRedirects, status) != 0;
  for (const auto& [name, value] : repeats_) {
    if (value == response_.headers[name] || (name == "location" && !follow)) continue;
    return Refuse(fmt::format("the response has {} headers that differ", name));
  }
  const auto found = response_.headers.find("location");
  if (follow && found != response_.headers.end() && !found->second.empty()) {
    location_ = &found->second;
  }
  return true;
}

bool ResponseReader::OnBody(std::string_view bytes) {
  if (bytes.empty()) return true;
  body_bytes_ += bytes.size();
  if (location_ != nullptr) return !skipped_body();
  if (response_.body.empty() && !BeginBody()) return false;
  if (body_bytes_ > limits_.body_bytes) return RefuseSize("body is", limits_.body_bytes);
  if (!payer_.Pay(bytes.size())) return false;
  // No room is made for the announced length, which nobody has paid for.
  response_.body += bytes;
  return true;
}

// Only here is it certain that the headers describe a body that is sent, unlike those for HEAD.
bool ResponseReader::BeginBody() {
  curl_off_t announced = 0;
  curl_easy_getinfo(transfer_, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
  if (std::cmp_greater(announced, limits_.body_bytes)) {
    return RefuseSize("body is", limits_.body_bytes);
  }
  if (const std::string coding = Coding("transfer-encoding");
      coding != "chunked" && coding != "identity") {
    return Refuse("the response has a transfer-encoding other than chunked");
  }
  const std::string coding = Coding("content-encoding");
  if (NamesCompression() || coding == "identity" || coding == "none") return true;
  return Refuse("the response has a content-encoding other than gzip or deflate");
}

// Servers do name an encoding for no body at all. But one that just hangs up has cut its body
// short.
void ResponseReader::EndBody() {
  const bool meant_empty =
      body_bytes_ == 0 && (response_.status == 204 || response_.status == 304 ||
                           response_.headers.contains("content-length") ||
                           response_.headers.contains("transfer-encoding"));
  response_.compressed = !meant_empty && NamesCompression();
}

bool ResponseReader::NamesCompression() const {
  const std::string coding = Coding("content-encoding");
  return coding == "gzip" || coding == "x-gzip" || coding == "deflate";
}

std::string ResponseReader::Coding(std::string_view name) const {
  const auto found = response_.headers.find(name);
  if (found == response_.headers.end() || found->second.empty()) return "identity";
  return absl::AsciiStrToLower(found->second);
}

bool ResponseReader::RefuseSize(std::string_view what, size_t limit) {
  return Refuse(fmt::format("the response's {} past the limit of {}", what, FormatBytes(limit)));
}

bool ResponseReader::Refuse(std::string reason) {
  refusal_ = std::move(reason);
  return false;
}

}  // namespace luad::http
