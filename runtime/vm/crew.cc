#include "runtime/vm/crew.h"

#include <fmt/format.h>

#include "runtime/codec/pack.h"
#include "runtime/core/channel.h"
#include "runtime/vm/environment.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/source.h"

namespace luad {

// Its instance owns it. While it is on the crew's list, that instance can be posted to.
class Crew::Worker final : public Employer, public ListItem<> {
 public:
  explicit Worker(std::shared_ptr<Crew> crew) : crew_(std::move(crew)) {}

  void Enlist(Instance& instance) { instance_ = &instance; }
  void Cancel(bool force) { instance_->Post(force ? &Instance::ForceTasks : &Instance::Abort); }

  // The worker's main task.
  static int Main(lua_State* L) {
    const Crew& crew = *Of(L).crew_;
    if (!LoadOwnBytecode(L, crew.bytecode_)) return lua_error(L);
    InsertEnvironment(L);
    lua_replace(L, kFunction);
    Unpack(L, crew.inheritance);
    Inherit(L);
    Instance::Current(L).CheckBudget();
    return Work(L, LUA_OK, 0);
  }

 private:
  // On the stack of Main. The results of a call are above it.
  static constexpr int kFunction = 1;

  static Worker& Of(lua_State* L) { return *static_cast<Worker*>(Instance::Current(L).employer()); }

  // Also the continuation of a call that has waited.
  static int Work(lua_State* L, int /*status*/, lua_KContext has_results) {
    Worker& self = Of(L);
    Value& value = self.instance_->scratch();
    for (;; has_results = 1) {
      if (has_results != 0 && !self.PackResults(L, value)) {
        self.instance_->Fail({ErrorKind::kValue, Shortened(ToStringView(L, -1))});
        return 0;
      }
      if (!self.Exchange(value, has_results != 0)) return 0;
      // In a service, each item of a map has the CPU limit between two waits to itself.
      self.instance_->EndStretch();
      lua_settop(L, kFunction);
      lua_pushvalue(L, kFunction);
      lua_callk(L, self.UnpackInput(L, value), LUA_MULTRET, 1, Work);
    }
  }

  int UnpackInput(lua_State* L, const Value& input) const {
    if (crew_->purpose_ != Purpose::kMap) return UnpackList(L, input, &crew_->channels_);
    Unpack(L, input, &crew_->channels_);
    return 1;
  }

  bool PackResults(lua_State* L, Value& output) const {
    const ValueLimits& limits = instance_->value_limits();
    luaL_checkstack(L, LUA_MINSTACK, "too many results");
    if (crew_->purpose_ == Purpose::kSpawn) {
      return PackList(L, kFunction + 1, "result", limits, output, &crew_->channels_);
    }
    if (crew_->purpose_ == Purpose::kMap && !lua_isnoneornil(L, kFunction + 1)) {
      return Pack(L, kFunction + 1, "result", limits, output, &crew_->channels_);
    }
    output = {};
    return true;
  }

  // Hands in `value` if it is an output, and makes it the next input if there is one.
  bool Exchange(Value& value, bool is_output) {
    Crew& crew = *crew_;
    const std::lock_guard lock(crew.mutex_);
    if (is_output) {
      crew.Put(input_, std::move(value));
      instance_->CheckBudget();
    }
    if (crew.error_ || crew.next_input_ == crew.values_.size()) return false;
    input_ = crew.next_input_++;
    value = crew.Take(input_);
    return true;
  }

  void OnError(Failure failure) override {
    Crew& crew = *crew_;
    if (crew.purpose_ == Purpose::kFork) {
      failed_ = true;
      return crew.script_->LogError(Report("the forked function failed", failure));
    }
    const std::lock_guard lock(crew.mutex_);
    if (crew.error_ && crew.error_->input < input_) return;
    crew.account_.Charge(Footprint(failure));
    crew.error_ = {input_, std::move(failure)};
    // Those with an earlier input finish it, so that the error reported is the same in every run.
    for (Worker& other : crew.workers_) {
      if (other.input_ > input_) other.Cancel(/*force=*/false);
    }
  }

  void OnEnd(bool aborted) override {
    Crew& crew = *crew_;
    crew.script_->workers().Remove();
    std::unique_lock lock(crew.mutex_);
    unlink();
    crew.cut_short_ = crew.cut_short_ || (aborted && !failed_);
    Wait* wait = crew.workers_.empty() ? std::exchange(crew.wait_, nullptr) : nullptr;
    lock.unlock();
    if (wait != nullptr) wait->Complete();
  }

  const std::shared_ptr<Crew> crew_;
  Instance* instance_ = nullptr;
  size_t input_ = 0;  // Changes under the crew's lock.
  bool failed_ = false;
};

Crew::Crew(Purpose purpose, std::shared_ptr<RunningScript> script, const ChannelCodec& channels)
    : purpose_(purpose),
      script_(std::move(script)),
      channels_(channels),
      account_(script_->budget(), 512) {
  account_.Charge(sizeof(Crew));
}

Crew::~Crew() = default;

void Crew::AppendBytecode(std::string_view bytes) {
  account_.Charge(bytes.size());
  bytecode_ += bytes;
}

void Crew::AddInput(Value input) {
  account_.Charge(Footprint(values_.emplace_back(std::move(input))));
}

void Crew::Put(size_t index, Value value) {
  account_.Refund(Footprint(values_[index]));
  values_[index].packed.swap(value.packed);
  values_[index].channels.swap(value.channels);
  account_.Charge(Footprint(values_[index]));
}

Value Crew::Take(size_t index) {
  account_.Refund(Footprint(values_[index]));
  Value value = std::move(values_[index]);
  account_.Charge(Footprint(values_[index]));
  return value;
}

bool Crew::ReserveWorker() { return script_->workers().TryAdd(); }

void Crew::StartWorker(Vm& vm) {
  auto owned = std::make_shared<Worker>(shared_from_this());
  Worker& worker = *owned;
  Instance& instance =
      Instance::Create(vm, script_, {Worker::Main, Place::kWorker, std::move(owned), lent_cpu});
  worker.Enlist(instance);
  if (first_worker_number_ == 0) first_worker_number_ = instance.worker_number();
  // Under the lock, so that no other worker can post to this one ahead of its start.
  const std::lock_guard lock(mutex_);
  workers_.push_back(worker);
  instance.Launch();
}

bool Crew::Await(Wait& wait) {
  const std::lock_guard lock(mutex_);
  if (!workers_.empty()) wait_ = &wait;
  return wait_ != nullptr;
}

bool Crew::StopAwaiting() {
  const std::lock_guard lock(mutex_);
  return std::exchange(wait_, nullptr) != nullptr;
}

void Crew::Cancel(bool force) {
  const std::lock_guard lock(mutex_);
  for (Worker& worker : workers_) worker.Cancel(force);
}

}  // namespace luad
