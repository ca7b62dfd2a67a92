// An instance whose first task is a host's own code. That task never runs in a slice: when its turn
// comes, the scheduler returns to the host instead.

#include "runtime/vm/instance.h"

namespace luad {

void Instance::AdoptHost(lua_State* L, Host& host) {
  anchors_.Open(L);
  lua_pushglobaltable(L);
  anchors_.Set(L, Anchors::kGlobals);
  task_ = host_task_ = &Task::NewForHost(L, *this);
  anchors_.Set(L, Anchors::kHostTask);
  live_.push_back(*host_task_);
  host_ = &host;
  // While the host runs, it may yet wake anybody.
  AddHope();
  vm_.SetHostInstance(this);
}

void Instance::DriveForHost() {
  RemoveHope();
  Announce();
  host_may_go_on_ = false;
  host_->RunUntil(host_may_go_on_);
}

void Instance::ReturnToHost() {
  ready_.pop_front();
  AddHope();
  host_may_go_on_ = true;
  vm_.EndTurnSoon();
}

void Instance::InterruptHost(std::string error) {
  host_error_ = std::move(error);
  Unstick();
  host_task_->Cancel();
}

void Instance::DismissHost() {
  const std::shared_ptr<Instance> self = self_;
  Task& task = *std::exchange(host_task_, nullptr);
  task.DropWait();
  task.ListItem<LiveTag>::unlink();
  // Like any task that is cancelled, it lets go of its locks.
  task.status_ = Task::Status::kCancelled;
  while (TaskWatcher* watcher = PopFront(task.watchers_)) watcher->OnTaskEnd(task);
  vm_.SetHostInstance(nullptr);
  FailScript({ErrorKind::kCancelled, "the host has closed its Lua state"});
  host_may_go_on_ = false;
  host_->RunUntil(host_may_go_on_);
}

}  // namespace luad
