#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "luad/service.h"
#include "server/events/event_log.h"
#include "server/events/transcript.h"

namespace luad::server {

// Hears one run of one version of a service, and passes the news to the keeper's thread.
class RunObserver final : public ServiceObserver {
 public:
  struct Hooks {
    std::function<void(std::vector<std::string>)> loaded;
    std::function<void(std::optional<Failure>)> ended;
  };

  // A version that is being deployed has no log yet. Until Connect, the first `transcript_bytes` of
  // what it writes are kept here.
  RunObserver(Keeper& keeper, Hooks hooks, size_t transcript_bytes)
      : keeper_(keeper), hooks_(std::move(hooks)), transcript_(transcript_bytes) {}

  // Sends `log` what has been written, which it returns, and all that follows. `log` may be null.
  Transcript Connect(std::shared_ptr<EventLog> log);

  Flow OnOutput(std::string_view bytes) override;
  Flow OnLog(LogLevel level, std::string_view text) override;
  Flow OnEmit(std::string_view packed_value) override;
  void OnProgress(double /*done*/, double /*total*/) override {}
  void OnLoaded(std::vector<std::string> functions) override;
  void OnFinish(Outcome outcome) override;

 private:
  Keeper& keeper_;
  Hooks hooks_;
  std::mutex mutex_;
  Transcript transcript_;
  std::shared_ptr<EventLog> log_;
};

}  // namespace luad::server
