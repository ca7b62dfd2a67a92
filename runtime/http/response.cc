#include "runtime/http/response.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"

namespace luad::http {
namespace {

constexpr std::array kRedirects = {301, 302, 303, 307, 308};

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
  curl_easy_setopt(transfer, CURLOPT_ACCEPT_ENCODING, "gzip, deflate");
}

// Interim responses and trailers come this way too. They count, but are not kept.
bool ResponseReader::OnLine(std::string_view line) {
  header_bytes_ += line.size();
  if (header_bytes_ > limits_.header_bytes) return Refuse("headers are", limits_.header_bytes);
  if (!payer_.Pay(2 * line.size() + kHeaderOverheadBytes)) return false;
  if (has_headers()) return true;
  if (!std::exchange(in_headers_, true)) {
    response_.headers.clear();
    last_value_ = nullptr;
  } else if (line.starts_with('\r') || line.starts_with('\n')) {
    EndHeaders();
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
  // A cookie's date has a comma of its own.
  if (!is_new) last_value_->append(header->first == "set-cookie" ? "\n" : ", ");
  last_value_->append(Trim(line.substr(colon + 1)));
}

void ResponseReader::EndHeaders() {
  in_headers_ = false;
  long status = 0;
  curl_easy_getinfo(transfer_, CURLINFO_RESPONSE_CODE, &status);
  response_.status = static_cast<int>(status);
  if (!follow_redirects_ || std::ranges::count(kRedirects, status) == 0) return;
  const auto found = response_.headers.find("location");
  if (found != response_.headers.end() && !found->second.empty()) location_ = &found->second;
}

bool ResponseReader::OnBody(std::string_view bytes) {
  curl_off_t announced = 0;
  if (body_bytes_ == 0) {
    curl_easy_getinfo(transfer_, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
  }
  body_bytes_ += bytes.size();
  const size_t least = std::max<curl_off_t>(announced, static_cast<curl_off_t>(body_bytes_));
  if (least > limits_.body_bytes) return Refuse("body is", limits_.body_bytes);
  if (location_ != nullptr) return true;
  if (!payer_.Pay(bytes.size())) return false;
  // Room that nothing has been written to takes no memory, so it is paid for as it fills.
  if (announced > 0) response_.body.reserve(least);
  response_.body += bytes;
  return true;
}

bool ResponseReader::Refuse(std::string_view what, size_t limit) {
  refusal_ = fmt::format("the response's {} past the limit of {}", what, FormatBytes(limit));
  return false;
}

}  // namespace luad::http
