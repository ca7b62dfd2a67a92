#include "server/rpc/server.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <pthread.h>

#include <climits>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "luad/script.h"
#include "luad/wake_batch.h"
#include "server/rpc/corks.h"
#include "server/rpc/grpc_replies.h"
#include "server/rpc/listener.h"
#include "server/rpc/side_threads.h"

namespace luad::server {
namespace {

using namespace std::chrono_literals;

// Calls of each method that stand ready, so that a burst is taken in one turn of the queue.
constexpr int kReadyCalls = 16;
// On a queue that is never empty, this bounds the wait of the runtime and of deferred work.
constexpr int kEventsInRound = 64;
constexpr int kWritesBetweenReads = 32;

// gRPC takes INT_MAX to mean never.
int Milliseconds(Duration time) {
  return static_cast<int>(std::clamp<int64_t>(time / 1ms, 1, INT_MAX));
}

void Limit(grpc::ServerBuilder& builder, const LoadLimits& limits) {
  // Each of gRPC's filters costs every call thousands of instructions. We need none for a message's
  // size, which gRPC too would check only when it has it all, or for idle connections.
  builder.AddChannelArgument(GRPC_ARG_MINIMAL_STACK, 1);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_DEADLINE_CHECKS, 1);
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                             Milliseconds(limits.handshake_timeout));
  // A client waits in silence at this one, so it must meet our own limits first.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             static_cast<int>(limits.rpcs + 2 * kStrangerRpcs));
  // The last resort for what gRPC has read and we cannot count. Near it, gRPC narrows the clients'
  // windows. Past it, gRPC cancels calls at random, so our own limit is much lower.
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(4 * std::max(limits.rpc_bytes, LoadLimits().rpc_bytes)));
  // gRPC would inflate a message on the network thread, to any size, before it checks the limit.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
}

void Tune(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Notice a client whose machine has gone, so that its script ends, and let clients do the same.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, Milliseconds(kPingInterval));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, Milliseconds(kPingTimeout));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             Milliseconds(5s));
}

// New connections get what the files hold then, so a certificate is renewed without a restart.
std::shared_ptr<grpc::ServerCredentials> TlsCredentials(const TlsFiles& files) {
  constexpr unsigned kSecondsBetweenReads = 1;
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

class GrpcServer final : public RpcServer, private CallOwner, private Tag {
 public:
  explicit GrpcServer(RpcOptions options)
      : options_(std::move(options)),
        connections_(options_.load.connections, options_.load.namespace_share),
        load_(options_.load.rpcs, options_.load.rpc_bytes, options_.load.namespace_share,
              options_.load.namespace_share.Refusal(
                  FormatBytes(options_.load.rpc_bytes) +
                  " in requests and unsent replies (--rpc-memory)")) {}

  absl::Status Bind() {
    auto listener = Listener::Open(options_.addresses, connections_);
    if (!listener.ok()) return listener.status();
    listener_ = *std::move(listener);

    // Some builds of Abseil track every lock, which is slow and aborts on a false alarm.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

    grpc::ServerBuilder builder;
    Limit(builder, options_.load);
    Tune(builder);
    const auto add_acceptor = [&](const std::shared_ptr<grpc::ServerCredentials>& credentials) {
      using Type = grpc::ServerBuilder::experimental_type::ExternalConnectionType;
      return builder.experimental().AddExternalConnectionAcceptor(Type::FROM_FD, credentials);
    };
    plain_ = add_acceptor(grpc::InsecureServerCredentials());
    if (options_.tls.enabled()) secure_ = add_acceptor(TlsCredentials(options_.tls));
    for (const Route& route : options_.routes) {
      if (route.method == nullptr) return absl::InternalError("a route names no known method");
      services_[route.method->service()].Add(route);
    }
    for (auto& [descriptor, service] : services_) builder.RegisterService(&service);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    return server_ ? absl::OkStatus() : absl::InternalError("gRPC cannot start");
  }

  void Start() override {
    for (const auto& [descriptor, service] : services_) {
      for (const Method& method : service.methods()) {
        for (int i = 0; i < kReadyCalls; ++i) AwaitCall(method);
      }
    }
    thread_ = std::thread([this] { Serve(); });
    listener_->Start(
        [this](const Address& address, int door, int socket) {
          Acceptor::NewConnectionParameters connection;
          connection.listener_fd = door;
          connection.fd = socket;
          (secure_ && !address.is_unix() ? secure_ : plain_)->HandleNewConnection(&connection);
          if (!address.is_unix()) Post([this] { CheckIdleSoon(); });
        },
        options_.tidy);
  }

  [[nodiscard]] std::vector<Address> addresses() const override { return listener_->addresses(); }

  void Tidy() override {
    Post(options_.tidy);
    side_threads_.Tidy();
    listener_->Tidy();
  }

  void Evict(const Token& token, const char* why) override {
    const auto calls = by_token_.find(&token);
    if (calls == by_token_.end()) return;
    const absl::Status status = absl::UnauthenticatedError(why);
    for (GrpcCall* call : calls->second) call->CutOff(Abort::kEvicted, status);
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
    listener_.reset();
    // gRPC would wait for each idle client to acknowledge, which some do only at their next call.
    server_->Shutdown(std::chrono::system_clock::now() + 100ms);
    Post([this] {
      closed_ = true;
      if (idle_timer_ != nullptr) idle_timer_->Cancel();
      Advance();
    });
    thread_.join();
  }

 private:
  using Acceptor = grpc::experimental::ExternalConnectionAcceptor;

  enum class Phase : uint8_t { kServing, kDraining, kDrained };

  grpc::ServerCompletionQueue& queue() override { return *queue_; }
  [[nodiscard]] size_t message_bytes() const override { return options_.message_bytes; }
  [[nodiscard]] bool shutting_down() const override { return phase_ != Phase::kServing; }

  absl::StatusOr<Admission> Admit(GrpcCall& call) override {
    active_.insert(&call);
    AwaitCall(call.method());
    const Role needed = call.method().route.role;
    if (needed == Role::kNone) return AdmitStranger(call);
    if (shutting_down()) return absl::UnavailableError(kShuttingDown);
    const absl::StatusOr<Credentials> credentials = call.ReadCredentials();
    if (!credentials.ok()) return credentials.status();
    absl::StatusOr<Identity> identity = options_.gate->Admit(*credentials, needed);
    if (!identity.ok()) return identity.status();
    absl::Status connected = connections_.OnCall(call.peer(), identity->name_space);
    if (!connected.ok()) return connected;
    auto lease = load_.Open(identity->name_space);
    if (!lease.ok()) return lease.status();
    if (!identity->token->covers_all_namespaces()) by_token_[identity->token.get()].insert(&call);
    return Admission{*std::move(identity), *std::move(lease)};
  }

  // The oldest gives way, so that open Watches cannot make a health check fail.
  absl::StatusOr<Admission> AdmitStranger(GrpcCall& call) {
    connections_.OnCall(call.peer(), "").IgnoreError();
    auto lease = strangers_load_.Open("");
    if (!lease.ok()) return lease.status();
    if (strangers_.size() == kStrangerRpcs) {
      strangers_.front()->CutOff(
          Abort::kOverload,
          absl::ResourceExhaustedError(fmt::format(
              "the limit of {} open RPCs without a token is reached, and this was the oldest",
              kStrangerRpcs)));
      strangers_.pop_front();
    }
    strangers_.push_back(&call);
    return Admission{{}, *std::move(lease)};
  }

  Uploads::Place AddUpload(Uploads::Upload& call) override {
    if (uploads_.empty()) next_tick_ = TimeAfter(kUploadTick);
    return uploads_.Add(call);
  }

  void RemoveUpload(Uploads::Place place) override { uploads_.Remove(place); }

  // It has no alarm, since setting one would wake a thread of gRPC's for nearly every lone call.
  void WeighUploadsIfDue() {
    if (uploads_.empty() || gpr_time_cmp(gpr_now(GPR_CLOCK_MONOTONIC), next_tick_) < 0) return;
    uploads_.Tick();
    next_tick_ = TimeAfter(kUploadTick);
  }

  void CheckIdleSoon() {
    const Duration timeout = options_.load.idle_timeout;
    if (idle_timer_ != nullptr || timeout == kForever || closed_) return;
    idle_timer_ = Timer::Start(*queue_, timeout / Connections::kIdleChecks, [this](bool due) {
      idle_timer_ = nullptr;
      if (!due || closed_) return Advance();
      absl::flat_hash_set<std::string> busy;
      for (const GrpcCall* call : active_) busy.insert(call->peer());
      if (connections_.CloseIdle(busy)) CheckIdleSoon();
    });
  }

  void Destroy(GrpcCall& call) override {
    active_.erase(&call);
    options_.after_work();
    if (call.method().route.role == Role::kNone) std::erase(strangers_, &call);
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
    if (method.writes_stream()) {
      (new StreamCall(*this, method))->Await();
    } else {
      (new UnaryCall(*this, method))->Await();
    }
  }

  void Advance() {
    if (phase_ == Phase::kDraining && active_.empty()) {
      phase_ = Phase::kDrained;
      drained_.set_value();
    }
    // Not before the last call is gone: a queue that is shut down aborts on a new operation.
    if (closed_ && calls_ == 0 && idle_timer_ == nullptr) queue_->Shutdown();
  }

  // All that is posted while the network thread is busy shares one event on its queue.
  void Post(std::function<void()> work) override {
    std::unique_lock lock(posted_mutex_);
    const bool first = posted_.empty();
    posted_.push_back(std::move(work));
    lock.unlock();
    if (first) bell_.Set(queue_.get(), TimeAfter(Duration::zero()), static_cast<Tag*>(this));
  }

  // The bell has rung.
  void Complete(bool /*ok*/) override {
    std::unique_lock lock(posted_mutex_);
    running_.swap(posted_);
    lock.unlock();
    corking_ = running_.size() > 2;
    for (const auto& work : running_) work();
    running_.clear();
    if (std::exchange(corking_, false)) corks_.Release();
  }

  void BeforeReply(const GrpcCall& call) override {
    if (corking_) corks_.BeforeReply(call.peer());
  }

  void PostAside(const std::string& name_space, std::function<void()> work) override {
    side_threads_.Post(name_space, std::move(work));
  }

  void Defer(std::function<void()> work) override { deferred_.push_back(std::move(work)); }

  bool CountWrite() override {
    options_.after_work();
    return ++writes_ < kWritesBetweenReads;
  }

  bool TakeReadyEvent() {
    void* tag = nullptr;
    bool ok = false;
    // An operation that has ended at once makes gRPC skip its next look at the sockets.
    for (int look = 0; look < 2; ++look) {
      const auto next = queue_->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
      if (next != grpc::CompletionQueue::GOT_EVENT) continue;
      static_cast<Tag*>(tag)->Complete(ok);
      return true;
    }
    return false;
  }

  // Takes the events that are ready, and then runs what was deferred.
  void FinishRound() {
    const bool must_read = writes_ >= kWritesBetweenReads;
    // Each call may have a write that is ending.
    size_t left = kEventsInRound + (must_read ? active_.size() : 0);
    while (left > 0 && TakeReadyEvent()) --left;
    if (must_read) writes_ = 0;
    running_.swap(deferred_);
    for (const auto& work : running_) work();
    running_.clear();
  }

  void Serve() {
    pthread_setname_np(pthread_self(), "luad-network");
    while (true) {
      const WakeBatch batch;
      if (deferred_.empty()) {
        void* tag = nullptr;
        bool ok = false;
        const auto next = queue_->AsyncNext(
            &tag, &ok, uploads_.empty() ? gpr_inf_future(GPR_CLOCK_MONOTONIC) : next_tick_);
        if (next == grpc::CompletionQueue::SHUTDOWN) return;
        if (next == grpc::CompletionQueue::GOT_EVENT) static_cast<Tag*>(tag)->Complete(ok);
      }
      FinishRound();
      WeighUploadsIfDue();
    }
  }

  RpcOptions options_;
  Connections connections_;
  Load load_;
  // Twice their limit leaves room for those that have given way and are not gone yet.
  Load strangers_load_{2 * kStrangerRpcs,
                       kStrangerRpcBytes,
                       {.percent = 100},
                       fmt::format("the limit of {} in RPCs without a token is reached",
                                   FormatBytes(kStrangerRpcBytes))};
  std::map<const google::protobuf::ServiceDescriptor*, Service> services_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Acceptor> plain_;
  std::unique_ptr<Acceptor> secure_;
  std::unique_ptr<Listener> listener_;
  std::thread thread_;
  std::promise<void> drained_;

  std::mutex posted_mutex_;
  std::vector<std::function<void()>> posted_;
  grpc::Alarm bell_;  // Set while `posted_` is not empty.

  // The network thread's own.
  std::vector<std::function<void()>> running_;
  std::vector<std::function<void()>> deferred_;
  int writes_ = 0;
  Corks corks_{connections_};
  bool corking_ = false;
  absl::flat_hash_set<GrpcCall*> active_;
  // Those of them that have a stored token, so that revoking one costs others nothing.
  absl::flat_hash_map<const Token*, absl::flat_hash_set<GrpcCall*>> by_token_;
  std::deque<GrpcCall*> strangers_;  // Those that need no token, oldest first.
  Uploads uploads_{connections_};
  gpr_timespec next_tick_ = {};
  Timer* idle_timer_ = nullptr;
  size_t calls_ = 0;                            // Active or awaited.
  std::atomic<Phase> phase_ = Phase::kServing;  // Side threads read it.
  bool closed_ = false;

  SideThreads side_threads_{options_.tidy};  // Last, since their work uses the rest.
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Listen(RpcOptions options) {
  auto server = std::make_unique<GrpcServer>(std::move(options));
  if (absl::Status listening = server->Bind(); !listening.ok()) return listening;
  return server;
}

}  // namespace luad::server
