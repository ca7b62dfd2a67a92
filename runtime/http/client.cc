#include "luad/http.h"
#include "runtime/http/rules.h"

namespace luad {
namespace {

class Client final : public HttpClient {
 public:
  explicit Client(HttpOptions options) : options_(std::move(options)) {}

  [[nodiscard]] const HttpLimits& limits() const override { return options_.limits; }

  absl::StatusOr<std::shared_ptr<HttpTransfer>> Start(const HttpRequest& /*request*/,
                                                      HttpObserver& /*observer*/) override {
    return absl::UnimplementedError("this build cannot send requests");
  }

 private:
  const HttpOptions options_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<HttpClient>> HttpClient::Create(HttpOptions options) {
  return std::make_shared<Client>(std::move(options));
}

}  // namespace luad
