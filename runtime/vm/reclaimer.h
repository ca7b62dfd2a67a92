// Brings the memory of all scripts back under its limit.
//
// The script that passes that limit may be a small one beside a large one that sleeps. So the
// namespaces that hold more than an equal share collect their garbage, and then the largest script
// of the largest fails, until the rest fits. The other namespaces collect too before anybody fails,
// but only now and then: a collection holds their scripts up, and they are not the cause.

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/vm/context.h"
#include "runtime/vm/running_script.h"

namespace luad {

class Reclaimer final : public Pool::Actor, private Message {
 public:
  using Scripts = std::vector<std::shared_ptr<RunningScript>>;

  // `list` gives every script that has not ended. No script may have started yet.
  Reclaimer(Context& context, std::function<Scripts()> list);
  ~Reclaimer() override;

 private:
  struct Suspect {
    std::shared_ptr<RunningScript> script;
    size_t bytes = 0;
  };

  Instant RunTurn() override;
  void Deliver() override;
  void Judge();
  // False if there are none.
  bool MeasureOthers();

  Context& context_;
  const std::function<Scripts()> list_;
  std::atomic<bool> alerted_ = false;
  Scripts others_;
  Scripts collecting_;
  std::vector<Suspect> collected_;
  Scripts ending_;
  Instant rests_until_;
  Instant looks_again_at_ = kNever;
};

}  // namespace luad
