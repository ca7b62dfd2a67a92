#include <curl/curl.h>

#include <map>
#include <mutex>

#include "luad/http.h"
#include "runtime/http/rules.h"
#include "runtime/http/transfer.h"

namespace luad {
namespace {

class Client final : public HttpClient {
 public:
  explicit Client(HttpOptions options) : commons_(std::move(options)) {}

  absl::Status Open() { return commons_.tls.Open(commons_.options.ca_file); }

  [[nodiscard]] const HttpLimits& limits() const override { return commons_.limits; }

  absl::StatusOr<std::shared_ptr<HttpTransfer>> Start(const HttpRequest& given,
                                                      HttpObserver& observer) override {
    absl::StatusOr<http::Request> request = http::Request::From(given, commons_.limits);
    if (!request.ok()) return request.status();
    absl::Status allowed =
        http::CheckAllowed(commons_.options.allow, given.name_space, request->origin());
    if (!allowed.ok()) return allowed;
    const absl::StatusOr<http::Engine*> engine = EngineOf(given.name_space);
    if (!engine.ok()) return engine.status();
    return http::Transfer::Start(**engine, given, *std::move(request), observer);
  }

 private:
  absl::StatusOr<http::Engine*> EngineOf(std::string_view name_space) {
    const std::lock_guard lock(mutex_);
    if (const auto found = engines_.find(name_space); found != engines_.end())
      return &found->second;
    const auto made = engines_.try_emplace(std::string(name_space), commons_).first;
    absl::Status started = made->second.loop.Start();
    if (started.ok()) return &made->second;
    engines_.erase(made);
    return started;
  }

  http::Commons commons_;
  std::mutex mutex_;
  std::map<std::string, http::Engine, std::less<>> engines_;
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
