// Call and CallStream. They go straight to the runtime, which knows the published services.

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "common/utf8.h"
#include "server/handlers/call_window.h"
#include "server/handlers/form.h"
#include "server/handlers/routes.h"

namespace luad::server {
namespace {

// A call's note has the form of its answer in the lowest bit, and the size of its arguments above.
bool IsPacked(CallTag tag) { return (tag.note & 1) != 0; }
size_t ArgumentBytes(CallTag tag) { return tag.note >> 1; }

// The views in `call` last as long as `request`. Its tag is good even after an error.
absl::Status ReadCall(v1::CallRequest& request, ServiceCall& call) {
  call.tag = {.id = request.id(), .note = WantsPacked(request) ? 1U : 0U};
  const absl::StatusOr<Duration> timeout = ReadTimeout(request);
  if (!timeout.ok()) return timeout.status();
  if (absl::Status packed = PackArguments(request); !packed.ok()) return packed;
  call.service = request.service();
  call.function = request.function();
  call.packed_args = request.packed_args();
  call.timeout = *timeout;
  call.tag.note |= call.packed_args.size() << 1;
  return absl::OkStatus();
}

void WriteAnswer(Answer& answer, const RpcLimits& limits, v1::CallResponse& message) {
  message.set_id(answer.tag.id);
  if (answer.refusal.ok()) {
    return Form(IsPacked(answer.tag), limits).WriteResults(answer, message);
  }
  message.mutable_refusal()->set_code(answer.refusal.raw_code());
  message.mutable_refusal()->set_message(ToUtf8(std::string(answer.refusal.message())));
}

// About how much memory an answer holds.
size_t Weight(const Answer& answer) {
  return sizeof(Answer) + ResultBytes(answer) + answer.refusal.message().size();
}

class CallHandler final : public Handler,
                          public CallObserver,
                          public std::enable_shared_from_this<CallHandler> {
 public:
  CallHandler(Call& call, const Host* host) : Handler(call), host_(*host) {}

  absl::Status OnRequestBytes(std::string_view bytes) override {
    Scratch<v1::CallRequest> request;
    if (absl::Status parsed = ParseRequest(bytes, *request); !parsed.ok()) return parsed;
    ServiceCall one;
    if (absl::Status read = ReadCall(*request, one); !read.ok()) return read;
    caller_ = host_.runtime.NewCaller(call().identity().name_space, shared_from_this());
    caller_->Send({&one, 1});
    return absl::OkStatus();
  }

  void OnAbort(Abort why) override { caller_->Cancel(FailureFor(why)); }

  void OnAnswers(std::span<Answer> answers) override {
    answer_ = std::move(answers.front());
    call().Post([this] { Reply(); });
  }

 private:
  void Reply() {
    caller_.reset();  // It holds this handler.
    if (!answer_.refusal.ok()) return call().Finish(answer_.refusal);
    Form(IsPacked(answer_.tag), host_.limits)
        .Finish<v1::CallResponse>(call(), ResultBytes(answer_), [this](v1::CallResponse& reply) {
          WriteAnswer(answer_, host_.limits, reply);
        });
  }

  const Host& host_;
  std::shared_ptr<Caller> caller_;
  Answer answer_;
};

// A message that goes from batch to batch, so that a small call allocates nothing. Each thread
// keeps one, and so an idle stream holds none.
template <typename Message>
class Reused {
 public:
  static std::unique_ptr<Reused> Take() {
    return spare() ? std::move(spare()) : std::make_unique<Reused>();
  }

  // A cleared message holds on to the largest field that each of its slots has had. So it is
  // dropped once it has had too many `bytes`.
  static void GiveBack(std::unique_ptr<Reused> used, size_t bytes) {
    if ((used->bytes_ += bytes) >= kBatchBytes) return;
    used->message.Clear();
    spare() = std::move(used);
  }

  Message message;

 private:
  static std::unique_ptr<Reused>& spare() {
    thread_local std::unique_ptr<Reused> one;
    return one;
  }

  size_t bytes_ = 0;
};

class CallStreamHandler final : public Handler,
                                public CallObserver,
                                public std::enable_shared_from_this<CallStreamHandler> {
 public:
  CallStreamHandler(Call& call, const Host* host) : Handler(call), host_(*host) {}

  absl::Status OnRequestBytes(std::string_view bytes) override {
    reading_ = false;
    if (ending_) return absl::OkStatus();
    if (!caller_)
      caller_ = host_.runtime.NewCaller(call().identity().name_space, shared_from_this());
    request_ = ReusedRequest::Take();
    request_bytes_ = bytes.size();
    next_call_ = 0;
    if (const absl::Status parsed = ParseRequest(bytes, request_->message); !parsed.ok()) {
      request_.reset();
      ending_ = parsed;
    }
    Advance();
    return absl::OkStatus();
  }

  void OnRequestsEnd() override {
    if (!ending_) ending_ = absl::OkStatus();
    Advance();
  }

  void OnAbort(Abort why) override {
    ending_ = StatusFor(why);
    request_.reset();
    if (caller_) caller_->Cancel(FailureFor(why));
    Advance();
  }

  void OnAnswers(std::span<Answer> answers) override {
    std::unique_lock lock(mutex_);
    const size_t before = unsent_bytes_;
    for (Answer& answer : answers) {
      if (unsent_bytes_ > kStreamUnsentBytes) Empty(answer);
      unsent_bytes_ += Weight(answer);
    }
    arrived_.insert(arrived_.end(), std::move_iterator(answers.begin()),
                    std::move_iterator(answers.end()));
    call().Charge(unsent_bytes_ - before);
    const bool idle = !std::exchange(sending_, true);
    lock.unlock();
    if (idle) call().Post([this] { OnWritten(); });
  }

  void OnWritten() override {
    std::unique_lock lock(mutex_);
    unsent_bytes_ -= std::exchange(written_bytes_, 0);
    if (next_answer_ == taken_.size()) {
      taken_ = std::exchange(arrived_, {});
      next_answer_ = 0;
    }
    sending_ = !taken_.empty();
    backed_up_ = unsent_bytes_ >= kStreamBytes;
    lock.unlock();

    if (!taken_.empty()) WriteBatch();
    Advance();
  }

 private:
  using ReusedRequest = Reused<v1::CallStreamRequest>;
  using ReusedReply = Reused<v1::CallStreamResponse>;

  static void Empty(Answer& answer) {
    if (!answer.refusal.ok()) return;
    std::string().swap(answer.packed_results);
    answer.failure.emplace(Failure{
        ErrorKind::kMemory,
        fmt::format("the call ran, but its answer was dropped: {} of answers wait for the client",
                    FormatBytes(kStreamUnsentBytes))});
  }

  void WriteBatch() {
    const size_t first = next_answer_;
    Answer& answer = taken_[first];
    const Form form(IsPacked(answer.tag), host_.limits);
    if (const size_t bytes = ResultBytes(answer); form.IsSlow(bytes)) {
      Answer large = std::move(TakeAnswer());
      call().Refund(written_bytes_);
      form.Write<v1::CallStreamResponse>(call(), bytes,
                                         [this, answer = std::move(large)](auto& reply) mutable {
                                           WriteAnswer(answer, host_.limits, *reply.add_answers());
                                         });
    } else {
      WriteSmallAnswers();
    }
    window_.OnAnswers(next_answer_ - first, written_bytes_);
  }

  void WriteSmallAnswers() {
    auto reused = ReusedReply::Take();
    v1::CallStreamResponse& reply = reused->message;
    size_t most_bytes = 0;  // Of the message.
    while (next_answer_ < taken_.size()) {
      const Answer& answer = taken_[next_answer_];
      most_bytes += Weight(answer) * (IsPacked(answer.tag) && !answer.failure ? 1 : kOutputGrowth);
      if (most_bytes > kBatchBytes && reply.answers_size() > 0) break;
      WriteAnswer(TakeAnswer(), host_.limits, *reply.add_answers());
    }
    call().Refund(written_bytes_);
    call().Write(reply);
    const size_t bytes = reply.GetCachedSize();
    ReusedReply::GiveBack(std::move(reused), bytes);
  }

  Answer& TakeAnswer() {
    Answer& answer = taken_[next_answer_++];
    written_bytes_ += Weight(answer);
    argument_bytes_ -= ArgumentBytes(answer.tag);
    --in_flight_;
    return answer;
  }

  // Starts what it may, reads on when the batch is used up, and ends the call when all is answered.
  void Advance() {
    if (request_bytes_ <= kNetworkCopyBytes || !MayStartCall()) return AdvanceHere();
    if (std::exchange(advancing_, true)) return;
    call().RunAside([this] {
      advancing_ = false;
      AdvanceHere();
    });
  }

  void AdvanceHere() {
    StartCalls();
    if (HasCallsLeft()) return WidenSoon();
    // Empty calls take far more memory than bytes.
    if (request_ && next_call_ <= static_cast<int>(kStreamCalls))
      ReusedRequest::GiveBack(std::move(request_), request_bytes_);
    request_.reset();
    if (!ending_) {
      if (std::exchange(reading_, true)) return;
      call().Read();
    } else if (in_flight_ == 0) {
      caller_.reset();  // It holds this handler.
      call().Finish(*ending_);
    }
  }

  [[nodiscard]] bool HasCallsLeft() const {
    return request_ && next_call_ < request_->message.calls_size();
  }

  [[nodiscard]] bool MayStartCall() const {
    return HasCallsLeft() && !backed_up_ && in_flight_ < window_.size() &&
           argument_bytes_ < kStreamBytes;
  }

  void StartCalls() {
    thread_local std::vector<ServiceCall> calls;
    while (MayStartCall()) {
      ++in_flight_;
      ServiceCall& call = calls.emplace_back();
      absl::Status read = ReadCall(*request_->message.mutable_calls(next_call_++), call);
      argument_bytes_ += ArgumentBytes(call.tag);
      if (read.ok()) continue;
      Answer refused = {.tag = call.tag, .refusal = std::move(read)};
      calls.pop_back();
      OnAnswers({&refused, 1});
    }
    if (!calls.empty()) caller_->Send(calls);
    calls.clear();
  }

  // Calls that wait give no answers to judge the window by, and may wait for those behind them.
  void WidenSoon() {
    if (in_flight_ < window_.size() || window_.size() == kStreamCalls || backed_up_) return;
    if (std::exchange(widening_, true)) return;
    call().After(CallWindow::kTick, [this] {
      widening_ = false;
      if (taken_.empty() && in_flight_ >= window_.size()) window_.OnTick(in_flight_);
      Advance();
    });
  }

  const Host& host_;

  std::mutex mutex_;
  std::vector<Answer> arrived_;
  size_t unsent_bytes_ = 0;
  bool sending_ = false;  // OnWritten is on its way.

  // The rest is the network thread's own.
  std::shared_ptr<Caller> caller_;
  std::unique_ptr<ReusedRequest> request_;  // While some of its calls have not started.
  size_t request_bytes_ = 0;                // Those of a large one are converted and checked aside.
  int next_call_ = 0;

  std::vector<Answer> taken_;
  size_t next_answer_ = 0;
  size_t written_bytes_ = 0;  // Of the answers that are being sent.

  size_t in_flight_ = 0;  // Calls from their start until their answer is written.
  size_t argument_bytes_ = 0;
  CallWindow window_;
  bool backed_up_ = false;
  bool advancing_ = false;
  bool widening_ = false;
  bool reading_ = true;
  std::optional<absl::Status> ending_;  // Set when no more calls will be read.
};

}  // namespace

Route CallRoute(const Host* host) {
  return MakeRoute<CallHandler>("luad.v1.Luad.Call", Role::kCall, host);
}

Route CallStreamRoute(const Host* host) {
  return MakeRoute<CallStreamHandler>("luad.v1.Luad.CallStream", Role::kCall, host);
}

}  // namespace luad::server
