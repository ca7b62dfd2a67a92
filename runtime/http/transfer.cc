#include "runtime/http/transfer.h"

#include <fmt/core.h>

#include <system_error>

#include "luad/script.h"
#include "runtime/http/rules.h"

namespace luad::http {
namespace {

// About what libcurl holds for a transfer with its connection and buffers, and OpenSSL besides.
constexpr size_t kTransferBytes = 32 * kKiB;
constexpr size_t kTlsBytes = 64 * kKiB;

// Each read costs two system calls. Only a body that is paid for ever touches the far end.
constexpr long kReadBytes = 64 * kKiB;

constexpr const char* kNoMemory = "there is no memory for the request";

// libcurl sends any request again if a kept connection closes without an answer, though the server
// may well have acted on it.
int SendOnce(void* sent, char* /*remote_address*/, char* /*local_address*/, int /*remote_port*/,
             int /*local_port*/) {
  return std::exchange(*static_cast<bool*>(sent), true) ? CURL_PREREQFUNC_ABORT
                                                        : CURL_PREREQFUNC_OK;
}

}  // namespace

absl::StatusOr<std::shared_ptr<HttpTransfer>> Transfer::Start(Engine& engine,
                                                              const HttpRequest& given,
                                                              Request request,
                                                              HttpObserver& observer) {
  if (absl::Status added = engine.AddRequest(given.script); !added.ok()) return added;
  const size_t tls_bytes = request.origin().tls ? kTlsBytes : 0;
  if (!observer.OnGrowth(request.footprint() + kTransferBytes + tls_bytes)) {
    engine.RemoveRequest(given.script);
    return absl::ResourceExhaustedError(kNoMemory);
  }
  if (request.has_body()) engine.CloseAtEnd(*given.script);
  auto transfer = std::make_shared<Transfer>(engine, given, std::move(request), observer);
  engine.loop.mailbox().PostCall([transfer] { transfer->Begin(); });
  return transfer;
}

Transfer::Transfer(Engine& engine, const HttpRequest& given, Request request,
                   HttpObserver& observer)
    : engine_(engine),
      script_(given.script),
      script_hash_(std::hash<std::string>()(given.script->id())),
      name_space_(given.name_space),
      summary_(request.method() + ' ' + request.origin().ToString()),
      follow_redirects_(given.follow_redirects && engine.commons.limits.redirects > 0),
      observer_(&observer),
      request_(std::move(request)) {}

bool Transfer::Cancel() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(observer_, nullptr) == nullptr) return false;
  engine_.RemoveRequest(script_);
  if (self_ == nullptr) {
    // Nobody pays for it any more, so it must not pile up while the loop is busy.
    request_.reset();
  } else {
    engine_.loop.mailbox().PostCall([self = self_] { self->End(absl::CancelledError()); });
  }
  return true;
}

void Transfer::Begin() {
  {
    const std::lock_guard lock(mutex_);
    if (observer_ == nullptr) return;
    self_ = shared_from_this();
  }
  Resolve();
}

void Transfer::Resolve() {
  const Origin& origin = request_->origin();
  origin.has_name() ? engine_.resolver.Resolve(origin.host, *this) : OnResolved(std::string());
}

void Transfer::OnResolved(const absl::StatusOr<std::string>& addresses) {
  if (!addresses.ok()) {
    return Fail("cannot resolve the host: " + std::string(addresses.status().message()));
  }
  addresses_ = *addresses;
  engine_.loop.jobs().Push(script_, *this);
}

void Transfer::OnTurn() {
  const Origin& origin = request_->origin();
  Hop& hop = hop_.emplace(*this, engine_.commons.limits);
  CURL* handle = hop.handle.get();
  request_->Configure(handle);
  if (origin.tls) engine_.commons.tls.Configure(handle);
  if (!addresses_.empty()) {
    const std::string entry = fmt::format("{}:{}:{}", origin.host, origin.port, addresses_);
    hop.addresses.reset(curl_slist_append(nullptr, entry.c_str()));
    curl_easy_setopt(handle, CURLOPT_RESOLVE, hop.addresses.get());
  }
  if (!request_->idempotent()) {
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, SendOnce);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, &hop.sent);
  }
  // Redirects, netrc and cookies are off by default, but the environment's proxy is not.
  curl_easy_setopt(handle, CURLOPT_PROXY, "");
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  // With a connection to itself, no script's request can hold up or break another's.
  curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, kReadBytes);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "luad/" LUAD_VERSION);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, hop.error.data());
  // A server that does not read a body takes it for more requests, and their answers go to whoever
  // uses the connection next.
  const Script* owner = request_->has_body() ? script_ : nullptr;
  hop.lane = engine_.connections.Add(handle, owner, script_hash_, origin, *this);
  if (hop.lane == nullptr) Fail(kNoMemory);
}

bool Transfer::Pay(size_t bytes) {
  const std::lock_guard lock(mutex_);
  return observer_ != nullptr && observer_->OnGrowth(bytes);
}

void Transfer::OnFinished(CURLcode code) {
  if (code == CURLE_OPERATION_TIMEDOUT) return End(absl::DeadlineExceededError("timeout"));
  if (code != CURLE_OK && !hop_->reader.skipped_body()) return Fail(Explain(code));
  HttpResponse& response = hop_->reader.response();
  // libcurl takes it for a whole response if the connection closes among the headers.
  if (!hop_->reader.has_headers()) return Fail("the response ends before its headers do");
  if (const std::string* location = hop_->reader.location()) {
    return Redirect(response.status, std::string(*location));
  }
  if (request_->method() != "HEAD") hop_->reader.EndBody();
  response.origin = request_->origin().ToString();
  End(std::move(response));
}

// libcurl's detailed messages may quote the URL or the server, except those about certificates.
std::string Transfer::Explain(CURLcode code) const {
  if (!hop_->reader.refusal().empty()) return hop_->reader.refusal();
  if (code == CURLE_PEER_FAILED_VERIFICATION) return hop_->error.data();
  if (code == CURLE_ABORTED_BY_CALLBACK) return "the connection closed without an answer";
  // The scheme has been checked, so the first can only be about the response.
  if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_WEIRD_SERVER_REPLY) {
    return "the response is not valid HTTP/1.1";
  }
  long error = 0;
  curl_easy_getinfo(hop_->handle.get(), CURLINFO_OS_ERRNO, &error);
  if (error == 0) return curl_easy_strerror(code);
  return fmt::format("{}: {}", curl_easy_strerror(code),
                     std::generic_category().message(static_cast<int>(error)));
}

void Transfer::Redirect(int status, const std::string& location) {
  hop_.reset();
  const size_t limit = engine_.commons.limits.redirects;
  if (++redirects_ > limit) return Fail(fmt::format("past the limit of {} redirects", limit));
  const std::string from = request_->origin().ToString();
  absl::Status refusal = request_->Redirect(status, location);
  if (refusal.ok())
    refusal = CheckAllowed(engine_.commons.options.allow, name_space_, request_->origin());
  if (refusal.ok()) return Resolve();
  End(absl::Status(refusal.code(), fmt::format("{}: cannot follow the redirect: {}", from,
                                               std::string(refusal.message()))));
}

void Transfer::Fail(std::string_view reason) {
  End(absl::UnavailableError(fmt::format("{}: {}", request_->origin().ToString(), reason)));
}

// A cancellation may call it a second time.
void Transfer::End(absl::StatusOr<HttpResponse> result) {
  Waiter::unlink();
  Job::unlink();
  hop_.reset();
  request_.reset();
  const std::shared_ptr<Transfer> alive = shared_from_this();
  const std::lock_guard lock(mutex_);
  self_.reset();
  if (observer_ == nullptr) return;
  engine_.RemoveRequest(script_);
  std::exchange(observer_, nullptr)->OnDone(std::move(result));
}

}  // namespace luad::http
