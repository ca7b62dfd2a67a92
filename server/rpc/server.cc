#include "server/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <pthread.h>

#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "luad/script.h"
#include "server/rpc/grpc_call.h"
#include "server/rpc/side_thread.h"

namespace luad::server {
namespace {

using namespace std::chrono_literals;

// Calls of each method that stand ready, so that a burst is taken in one turn of the queue.
constexpr int kReadyCalls = 16;
// Bounds the wait of deferred work on a queue that is never empty.
constexpr int kEventsBeforeDeferred = 64;

int Milliseconds(std::chrono::milliseconds time) { return static_cast<int>(time.count()); }

void Tune(grpc::ServerBuilder& builder, size_t message_bytes) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(message_bytes));
  // Otherwise a second daemon would share the port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Notice a client whose machine has gone, so that its script ends, and let clients do the same.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, Milliseconds(60s));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, Milliseconds(20s));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             Milliseconds(5s));
  // Reflection's thread has no reason to wake while nobody calls it.
  builder.SetSyncServerOption(grpc::ServerBuilder::CQ_TIMEOUT_MSEC, Milliseconds(24h));
}

// New connections get what the files hold then, so a certificate is renewed without a restart.
std::shared_ptr<grpc::ServerCredentials> TlsCredentials(const TlsFiles& files) {
  constexpr unsigned kSecondsBetweenReads = 2;
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          files.key, files.certificate, files.client_authorities, kSecondsBetweenReads));
  options.watch_identity_key_cert_pairs();
  if (!files.client_authorities.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

class GrpcServer final : public RpcServer, private CallOwner {
 public:
  explicit GrpcServer(RpcOptions options)
      : options_(std::move(options)), ports_(options_.addresses.size()) {}

  absl::Status Bind() {
    // Some builds of Abseil track every lock, which is slow and aborts on a false alarm.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();

    grpc::ServerBuilder builder;
    Tune(builder, options_.message_bytes);
    const auto plain = grpc::InsecureServerCredentials();
    const auto tcp = options_.tls.enabled() ? TlsCredentials(options_.tls) : plain;
    for (size_t i = 0; i < ports_.size(); ++i) {
      const std::string& address = options_.addresses[i];
      builder.AddListeningPort(address, address.starts_with("unix:") ? plain : tcp, &ports_[i]);
    }
    for (const Route& route : options_.routes) {
      if (route.method == nullptr) return absl::InternalError("a route names no known method");
      services_[route.method->service()].Add(route);
    }
    for (auto& [descriptor, service] : services_) builder.RegisterService(&service);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) {
      return absl::UnavailableError("cannot listen on " + absl::StrJoin(options_.addresses, ", "));
    }
    return absl::OkStatus();
  }

  void Start() override {
    for (const auto& [descriptor, service] : services_) {
      for (const Method& method : service.methods()) {
        for (int i = 0; i < kReadyCalls; ++i) AwaitCall(method);
      }
    }
    thread_ = std::thread([this] { Serve(); });
  }

  [[nodiscard]] const std::vector<int>& ports() const override { return ports_; }

  void Evict(const Token& token, const char* why) override {
    const auto calls = by_token_.find(&token);
    if (calls == by_token_.end()) return;
    for (GrpcCall* call : calls->second) call->Evict(why);
  }

  void BeginShutdown() override {
    Post([this] {
      phase_ = Phase::kDraining;
      for (GrpcCall* call : active_) call->Interrupt(Abort::kShutdown);
      Advance();
    });
  }

  void Stop(Duration grace) override {
    drained_.get_future().wait_for(grace);
    // gRPC would wait for each idle client to acknowledge, which some do only at their next call.
    server_->Shutdown(std::chrono::system_clock::now() + 100ms);
    Post([this] {
      closed_ = true;
      Advance();
    });
    thread_.join();
  }

 private:
  enum class Phase : uint8_t { kServing, kDraining, kDrained };

  grpc::ServerCompletionQueue& queue() override { return *queue_; }
  [[nodiscard]] size_t message_bytes() const override { return options_.message_bytes; }
  [[nodiscard]] bool shutting_down() const override { return phase_ != Phase::kServing; }

  absl::StatusOr<Identity> Admit(GrpcCall& call) override {
    active_.insert(&call);
    AwaitCall(call.method());
    const Role needed = call.method().route.role;
    if (needed == Role::kNone) return Identity();
    if (shutting_down()) return absl::UnavailableError(kShuttingDown);
    const absl::StatusOr<Credentials> credentials = call.ReadCredentials();
    if (!credentials.ok()) return credentials.status();
    absl::StatusOr<Identity> identity = options_.gate->Admit(*credentials, needed);
    if (identity.ok() && !identity->token->covers_all_namespaces()) {
      by_token_[identity->token.get()].insert(&call);
    }
    return identity;
  }

  void Destroy(GrpcCall& call) override {
    active_.erase(&call);
    if (const auto calls = by_token_.find(call.identity().token.get()); calls != by_token_.end()) {
      calls->second.erase(&call);
      if (calls->second.empty()) by_token_.erase(calls);
    }
    delete &call;
    --calls_;
    Advance();
  }

  // The call belongs to its tags, the last of which destroys it.
  void AwaitCall(const Method& method) {
    ++calls_;
    if (method.unary()) {
      (new UnaryCall(*this, method))->Await();
    } else {
      (new StreamCall(*this, method))->Await();
    }
  }

  void Advance() {
    if (phase_ == Phase::kDraining && active_.empty()) {
      phase_ = Phase::kDrained;
      drained_.set_value();
    }
    // Not before the last call is gone: a queue that is shut down aborts on a new operation.
    if (closed_ && calls_ == 0) queue_->Shutdown();
  }

  // All that is posted while the network thread is busy shares one event on its queue.
  void Post(std::function<void()> work) override {
    std::unique_lock lock(posted_mutex_);
    const bool first = posted_.empty();
    posted_.push_back(std::move(work));
    lock.unlock();
    if (first) Timer::Start(*queue_, Duration::zero(), [this](bool) { RunPosted(); });
  }

  void RunPosted() {
    std::unique_lock lock(posted_mutex_);
    running_.swap(posted_);
    lock.unlock();
    for (const auto& work : running_) work();
    running_.clear();
  }

  void PostAside(std::function<void()> work) override { side_thread_.Post(std::move(work)); }

  void Defer(std::function<void()> work) override { deferred_.push_back(std::move(work)); }

  // Takes the events that are ready, and then runs what was deferred.
  void RunDeferred() {
    void* tag = nullptr;
    bool ok = false;
    for (int i = 0; i < kEventsBeforeDeferred; ++i) {
      const auto next = queue_->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
      if (next != grpc::CompletionQueue::GOT_EVENT) break;
      static_cast<Tag*>(tag)->Complete(ok);
    }
    running_.swap(deferred_);
    for (const auto& work : running_) work();
    running_.clear();
  }

  void Serve() {
    pthread_setname_np(pthread_self(), "luad-network");
    void* tag = nullptr;
    bool ok = false;
    while (queue_->Next(&tag, &ok)) {
      static_cast<Tag*>(tag)->Complete(ok);
      while (!deferred_.empty()) RunDeferred();
    }
  }

  RpcOptions options_;
  std::vector<int> ports_;
  std::map<const google::protobuf::ServiceDescriptor*, Service> services_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::thread thread_;
  std::promise<void> drained_;

  std::mutex posted_mutex_;
  std::vector<std::function<void()>> posted_;

  // The network thread's own.
  std::vector<std::function<void()>> running_;
  std::vector<std::function<void()>> deferred_;
  absl::flat_hash_set<GrpcCall*> active_;
  // Those of them that have a stored token, so that revoking one costs others nothing.
  absl::flat_hash_map<const Token*, absl::flat_hash_set<GrpcCall*>> by_token_;
  size_t calls_ = 0;  // Active or awaited.
  Phase phase_ = Phase::kServing;
  bool closed_ = false;

  SideThread side_thread_;  // Last, since its work uses the rest.
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Listen(RpcOptions options) {
  auto server = std::make_unique<GrpcServer>(std::move(options));
  if (absl::Status listening = server->Bind(); !listening.ok()) return listening;
  return server;
}

}  // namespace luad::server
