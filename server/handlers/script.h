#pragma once

#include <memory>
#include <utility>

#include "luad/script.h"
#include "server/handlers/form.h"
#include "server/handlers/routes.h"
#include "server/rpc/handler.h"

namespace luad::server {

// A call that runs one script and stops it on an abort. The runtime's threads make the observer's
// calls, and OnFinish leads to the end of the call.
class ScriptHandler : public Handler,
                      public ScriptObserver,
                      public std::enable_shared_from_this<ScriptHandler> {
 public:
  ScriptHandler(Call& call, const Host* host) : Handler(call), host_(*host) {}

  void OnAbort(Abort why) override;

 protected:
  // `defaults` are what a request that names no limits gets.
  absl::Status Start(v1::ScriptRequest& request, const ScriptLimits& defaults,
                     bool compile_only = false);

  // For a handler that starts its script in another way, before and after it does.
  void ChooseForm(bool packed) { form_ = Form(packed, host_.limits); }
  void Adopt(std::shared_ptr<Script> script) { script_ = std::move(script); }

  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const Form& form() const { return form_; }
  // For the network thread only: observer calls can come before the script is known.
  [[nodiscard]] Script& script() const { return *script_; }

 private:
  const Host& host_;
  Form form_{false, host_.limits};
  std::shared_ptr<Script> script_;
};

}  // namespace luad::server
