#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>

#include "server/handlers/form.h"
#include "server/handlers/routes.h"
#include "server/state/keeper.h"

namespace luad::server {

// A call that asks the keeper's thread for something. An abort ends it at once, and an answer that
// comes later is dropped.
class AskingHandler : public Handler {
 public:
  AskingHandler(Call& call, const Host* host) : Handler(call), host_(*host) {}

  void OnAbort(Abort why) override {
    left_.request_stop();
    call().Finish(StatusFor(why));
  }

  void OnFinished(bool /*sent*/) final {
    left_.request_stop();
    const std::lock_guard lock(link_->mutex);
    link_->call = nullptr;
  }

 protected:
  // Runs `question(done)` on the keeper's thread, where it must not use this handler, and then
  // `answer(value)` on the network thread. An error ends the call.
  template <typename T, typename Question, typename Answer>
  void Ask(Question question, Answer answer) {
    Done<T> done = [link = link_, counted = Changes() ? call().KeepCounted() : nullptr,
                    answer = std::move(answer)](absl::StatusOr<T> result) {
      const std::lock_guard lock(link->mutex);
      if (link->call == nullptr) return;
      link->call->Post([call = link->call, answer, result = std::move(result)]() mutable {
        result.ok() ? answer(*std::move(result)) : call->Finish(result.status());
      });
    };
    host_.keeper.PostFor(call().identity().name_space,
                         [question = std::move(question), done = std::move(done), left = left(),
                          counted = call().KeepCounted()]() mutable {
                           if (!left.stop_requested()) question(std::move(done));
                         });
  }

  [[nodiscard]] Key KeyOf(const std::string& name) const {
    return {call().identity().name_space, name};
  }

  static size_t PageSize(uint32_t asked) { return asked == 0 ? 100 : std::min(asked, 1000U); }

  [[nodiscard]] const Host& host() const { return host_; }
  // Stops when nobody waits for an answer any more.
  [[nodiscard]] std::stop_token left() const { return left_.get_token(); }

 private:
  // Whether the work goes on to its answer when the client has left.
  [[nodiscard]] virtual bool Changes() const { return false; }

  struct Link {
    explicit Link(Call& open) : call(&open) {}

    std::mutex mutex;
    Call* call;  // Null once it is over.
  };

  const Host& host_;
  const std::shared_ptr<Link> link_ = std::make_shared<Link>(call());
  std::stop_source left_;
};

// One that asks for a change. A shutdown answers it soon anyway, and with what has really happened.
class ChangingHandler : public AskingHandler {
 public:
  using AskingHandler::AskingHandler;

  void OnAbort(Abort why) final {
    if (why != Abort::kShutdown) AskingHandler::OnAbort(why);
  }

 private:
  [[nodiscard]] bool Changes() const final { return true; }
};

}  // namespace luad::server
