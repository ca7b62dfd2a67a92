#include <curl/curl.h>

#include <map>

#include "luad/http.h"
#include "runtime/http/rules.h"
#include "runtime/http/transfer.h"

namespace luad {
namespace {

class Client final : public HttpClient {
 public:
  explicit Client(HttpOptions options) : commons_(std::move(options)) {}

  absl::Status Open() {
    absl::Status status = commons_.tls.Open(commons_.options.ca_file);
    for (const HttpRule& rule : commons_.options.allow) {
      if (!status.ok()) break;
      const auto [engine, is_new] = engines_.try_emplace(rule.name_space, commons_);
      if (is_new) status = engine->second.loop.Start();
    }
    return status;
  }

  [[nodiscard]] const HttpLimits& limits() const override { return commons_.limits; }

  absl::StatusOr<std::shared_ptr<HttpTransfer>> Start(const HttpRequest& given,
                                                      HttpObserver& observer) override {
    absl::StatusOr<http::Request> request = http::Request::From(given, commons_.limits);
    if (!request.ok()) return request.status();
    absl::Status allowed =
        http::CheckAllowed(commons_.options.allow, given.name_space, request->origin());
    if (!allowed.ok()) return allowed;
    http::Engine& engine = engines_.find(given.name_space)->second;
    return http::Transfer::Start(engine, given, *std::move(request), observer);
  }

 private:
  http::Commons commons_;
  std::map<std::string, http::Engine, std::less<>> engines_;  // For each that has a rule.
};

}  // namespace

absl::StatusOr<std::shared_ptr<HttpClient>> HttpClient::Create(HttpOptions options) {
  // Never undone: other parts of the host may use libcurl too.
  if (const CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK) {
    return absl::InternalError(std::string("cannot start libcurl: ") + curl_easy_strerror(code));
  }
  auto client = std::make_shared<Client>(std::move(options));
  if (absl::Status status = client->Open(); !status.ok()) return status;
  return client;
}

}  // namespace luad
