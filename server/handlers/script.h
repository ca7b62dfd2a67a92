#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "luad/script.h"
#include "luad/v1/luad.pb.h"
#include "server/handlers/messages.h"
#include "server/handlers/routes.h"
#include "server/plain.h"
#include "server/rpc/handler.h"

namespace luad::server {

// A call that runs one script and stops it on an abort. The runtime's threads make the observer's
// calls, and OnFinish leads to the end of the call.
class ScriptHandler : public HandlerOf<v1::ScriptRequest>,
                      public ScriptObserver,
                      public std::enable_shared_from_this<ScriptHandler> {
 public:
  ScriptHandler(Call& call, const Host* host) : HandlerOf(call), host_(*host) {}

  absl::Status OnRequest(v1::ScriptRequest& request) override;
  void OnAbort(Abort why) override;

 protected:
  // Changes what a request that names no limits gets.
  virtual void AdjustDefaults(ScriptLimits& /*defaults*/) const {}
  [[nodiscard]] virtual bool CompileOnly() const { return false; }

  [[nodiscard]] const RpcLimits& limits() const { return host_.limits; }
  [[nodiscard]] bool packed() const { return packed_; }
  // For the network thread only: observer calls can come before the script is known.
  [[nodiscard]] Script& script() const { return *script_; }

  // Whether an emitted value is known to fit the reply's form. If not, the script should be paused
  // until the network thread has tried WriteEmitted, so that it fails where it stands.
  [[nodiscard]] bool SurelyFits(std::string_view packed_value) const;

  // Says why the script must fail, if the value does not fit.
  std::optional<Failure> WriteEmitted(std::string packed_value, v1::Emitted& emitted) const;

  // Completes an EvalResponse or a RunResponse::Finished.
  template <typename Reply>
  void WriteOutcome(Outcome outcome, Reply& reply) const {
    const size_t room_bytes = limits().message_bytes - kReplyOverheadBytes - reply.ByteSizeLong();
    if (!outcome.failure && packed_) {
      reply.set_packed_results(std::move(outcome.packed_results));
    } else if (!outcome.failure) {
      outcome.failure = AsFailure(
          PackedToPlain(outcome.packed_results, "result", room_bytes, *reply.mutable_results()));
    }
    if (outcome.failure) {
      WriteError(*std::move(outcome.failure), packed_, room_bytes, *reply.mutable_error());
    }
    WriteUsage(outcome.usage, *reply.mutable_usage());
  }

 private:
  static std::optional<Failure> AsFailure(const absl::Status& conversion);

  const Host& host_;
  bool packed_ = false;
  std::shared_ptr<Script> script_;
};

}  // namespace luad::server
