// The client behind the module `http`. The runtime needs only the interface; ParseHttpRule and
// HttpClient::Create are in the library `luad_http`, which links libcurl.

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "luad/limits.h"

namespace luad {

class Script;

// Lets the scripts of one namespace reach one host.
struct HttpRule {
  std::string name_space;
  std::string host;              // In lower case. An IPv6 address is in brackets.
  std::optional<uint16_t> port;  // None: 80 and 443.

  bool operator==(const HttpRule&) const = default;
};

// Reads `[NAMESPACE=]HOST[:PORT]`. The error says what is wrong, and does not repeat the text.
absl::StatusOr<HttpRule> ParseHttpRule(std::string_view text);

struct HttpLimits {
  // Requests in flight. Each takes a descriptor, as each kept connection does, so the host must see
  // that the two limits together fit in what the process may open.
  size_t requests = 10'000;
  size_t requests_per_script = 1'000;
  // Connections that stay open for later requests, and for how long after the last.
  size_t kept_connections = 4'000;
  Duration keep_alive = std::chrono::seconds(30);
  // Of the requests and the kept connections. Scripts divide a namespace's connections likewise.
  NamespaceShare namespace_share = {};
  // A request's body, and a response's both before and after decompression.
  size_t body_bytes = 16 * kMiB;
  // A request's URL with its headers, and a response's headers.
  size_t header_bytes = 64 * kKiB;
  size_t redirects = 10;  // With 0, a redirect is the response.
  // For a request that gives none of its own.
  Duration timeout = std::chrono::seconds(30);
};

struct HttpOptions {
  // Gives a name's IP addresses, as text. It may block: each call has a thread of its own, which
  // may outlive the client.
  using Lookup = std::function<absl::StatusOr<std::vector<std::string>>(const std::string& name)>;

  std::vector<HttpRule> allow = {};
  HttpLimits limits = {};
  // PEM certificates of authorities to trust besides the system's.
  std::filesystem::path ca_file = {};
  Lookup lookup = nullptr;  // Null: the system's resolver.
};

// The views need last only until HttpClient::Start returns.
struct HttpRequest {
  // Required. Its requests must all be over when it ends, and the client must last until then.
  Script* script = nullptr;
  std::string_view name_space;
  std::string_view method = "GET";
  std::string_view url;
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  std::string_view body;
  bool follow_redirects = true;
};

struct HttpResponse {
  int status = 0;
  // Names are in lower case. The values of a repeated one are joined with ", ", or with a line
  // break for set-cookie. Location and content-length have only their first.
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;
  // The body is still in gzip's or zlib's format. On the client's thread, inflating it would hold
  // up the namespace's other requests.
  bool compressed = false;
  std::string origin;  // Who sent it: "https://example.com".
};

// Hears of one request. Calls come one at a time, possibly before HttpClient::Start has returned.
// The namespace's other requests wait meanwhile, so a call must be short, and must not call the
// client.
class HttpObserver {
 public:
  // The request is about to hold `bytes` more of memory. False ends it with an error.
  virtual bool OnGrowth(size_t bytes) = 0;
  // The last call. An error's message names no more of a URL than its origin.
  virtual void OnDone(absl::StatusOr<HttpResponse> response) = 0;

 protected:
  ~HttpObserver() = default;
};

// A started request. Any thread may call it while its client lives.
class HttpTransfer {
 public:
  virtual ~HttpTransfer() = default;

  // The method and the origin, which hold no secret: "GET https://example.com".
  [[nodiscard]] virtual const std::string& summary() const = 0;

  // True if the request was still in flight, and its observer now hears no more. False if OnDone
  // has returned.
  virtual bool Cancel() = 0;
};

// Thread-safe. Every request must be done or cancelled before it is destroyed.
class HttpClient {
 public:
  // Starts a thread, which takes no signals, for each namespace that has a rule. Fails if it
  // cannot, or if `ca_file` cannot be read.
  static absl::StatusOr<std::shared_ptr<HttpClient>> Create(HttpOptions options);

  virtual ~HttpClient() = default;

  [[nodiscard]] virtual const HttpLimits& limits() const = 0;

  // Starts a request, which has no time limit but Cancel. Or says why not and never calls OnDone:
  // INVALID_ARGUMENT for a bad request, PERMISSION_DENIED if no rule allows it, RESOURCE_EXHAUSTED
  // past a limit.
  virtual absl::StatusOr<std::shared_ptr<HttpTransfer>> Start(const HttpRequest& request,
                                                              HttpObserver& observer) = 0;
};

}  // namespace luad
