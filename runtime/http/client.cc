#include <curl/curl.h>

#include "luad/http.h"
#include "runtime/http/transfer.h"

namespace luad {
namespace {

class Client final : public HttpClient {
 public:
  explicit Client(HttpOptions options) : engine_(std::move(options)) {}

  ~Client() override {
    engine_.resolver.Close();
    engine_.loop.Stop();
  }

  absl::Status Open() {
    const absl::Status status = engine_.tls.Open(engine_.options.ca_file);
    return status.ok() ? engine_.loop.Start() : status;
  }

  [[nodiscard]] const HttpLimits& limits() const override { return engine_.options.limits; }

  absl::StatusOr<std::shared_ptr<HttpTransfer>> Start(const HttpRequest& request,
                                                      HttpObserver& observer) override {
    return http::Transfer::Start(engine_, request, observer);
  }

 private:
  http::Engine engine_;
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
