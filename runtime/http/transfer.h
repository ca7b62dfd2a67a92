// One request from its start to its end, through all its redirects.

#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "luad/http.h"
#include "runtime/http/engine.h"
#include "runtime/http/request.h"
#include "runtime/http/response.h"

namespace luad::http {

// Start, summary and Cancel are for any thread. All the rest runs on the loop's.
class Transfer final : public HttpTransfer,
                       public std::enable_shared_from_this<Transfer>,
                       private Resolver::Waiter,
                       private Loop::Job,
                       private Connections::User,
                       private ResponseReader::Payer {
 public:
  // As HttpClient::Start, for a request that is allowed.
  static absl::StatusOr<std::shared_ptr<HttpTransfer>> Start(Engine& engine,
                                                             const HttpRequest& given,
                                                             Request request,
                                                             HttpObserver& observer);

  Transfer(Engine& engine, const HttpRequest& given, Request request, HttpObserver& observer);

  [[nodiscard]] const std::string& summary() const override { return summary_; }
  bool Cancel() override;

 private:
  // One exchange with a server.
  struct Hop {
    Hop(Transfer& transfer, const HttpLimits& limits)
        : reader(handle.get(), limits, transfer.follow_redirects_, transfer) {}
    ~Hop() {
      if (lane != nullptr) Connections::Remove(*lane, handle.get());
    }

    std::array<char, CURL_ERROR_SIZE> error{};
    Owned<curl_slist, curl_slist_free_all> addresses;
    Owned<CURL, curl_easy_cleanup> handle{curl_easy_init()};
    ResponseReader reader;
    Connections::Lane* lane = nullptr;
    bool sent = false;
  };

  void Begin();
  void Resolve();
  void OnResolved(const absl::StatusOr<std::string>& addresses) override;
  void OnTurn() override;
  bool Pay(size_t bytes) override;
  void OnFinished(CURLcode code) override;
  [[nodiscard]] std::string Explain(CURLcode code) const;
  void Redirect(int status, const std::string& location);
  void Fail(std::string_view reason);
  void End(absl::StatusOr<HttpResponse> result);

  Engine& engine_;
  const Script* const script_;
  // Of the script's id. A kept connection may outlast the script, whose address another then has.
  const size_t script_hash_;
  const std::string name_space_;
  const std::string summary_;
  const bool follow_redirects_;

  // Held across every call of the observer, so that none comes after Cancel.
  std::mutex mutex_;
  HttpObserver* observer_;  // Null once the request is done or cancelled.
  // Set, under the lock, when the loop takes the request over. From then on only the loop ends it.
  std::shared_ptr<Transfer> self_;

  std::optional<Request> request_;
  std::string addresses_;  // Of the next hop's host, if that is a name.
  std::optional<Hop> hop_;
  size_t redirects_ = 0;
};

}  // namespace luad::http
