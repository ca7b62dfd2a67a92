#include "runtime/service/service.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/bindings/task.h"
#include "runtime/sandbox/script_main.h"
#include "runtime/service/desk.h"
#include "runtime/service/directory.h"
#include "runtime/service/running_call.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/pooled_vm.h"

namespace luad {
namespace {

constexpr size_t kMostFunctions = 10'000;

// What the main chunk returned, on the stack of the main task and of each call.
constexpr int kTable = 1;

class Copy final : public Desk {
 public:
  Copy(std::string name, std::shared_ptr<std::atomic<int>> unloaded)
      : Desk(std::move(name), Answer), unloaded_(std::move(unloaded)) {}

  static int Main(lua_State* L) {
    if (!Self(L).BeginLoading()) return 0;
    return RunMainChunk(L, LetTasksStart);
  }

 private:
  static Copy& Self(lua_State* L) { return static_cast<Copy&>(Of(L)); }

  // A task that fails at once then fails the load, and the version that is running stays.
  static int LetTasksStart(lua_State* L, int /*status*/, lua_KContext /*context*/) {
    lua_settop(L, 2);
    lua_replace(L, kTable);
    lua_pushcfunction(L, YieldTask);
    lua_callk(L, 0, 0, 0, Announce);
    return Announce(L, LUA_OK, 0);
  }

  static int Announce(lua_State* L, int /*status*/, lua_KContext /*context*/) {
    Copy& self = Self(L);
    Instance& instance = Instance::Current(L);
    if (std::optional<std::string> problem = self.ListFunctions(L)) {
      instance.Fail({ErrorKind::kValue, *std::move(problem)});
      return 0;
    }
    if (!instance.BeginServing()) return 0;
    if (--*self.unloaded_ == 0) {
      instance.script().Tell([&self](ScriptObserver& observer) {
        static_cast<ServiceObserver&>(observer).OnLoaded(self.functions_);
        return Flow::kContinue;
      });
    }
    return Serve(L);
  }

  // Says what is wrong with the table, if anything. Nothing here raises.
  std::optional<std::string> ListFunctions(lua_State* L) {
    if (!lua_istable(L, kTable)) {
      return fmt::format("a service must return a table of functions, but this one returned {}{}",
                         lua_isnil(L, kTable) ? "" : "a ", luaL_typename(L, kTable));
    }
    size_t entries = 0;
    for (lua_pushnil(L); lua_next(L, kTable) != 0; lua_pop(L, 1)) {
      if (++entries > kMostFunctions) {
        return fmt::format("the service's table has more than {} entries", kMostFunctions);
      }
      if (lua_type(L, -2) != LUA_TSTRING || !lua_isfunction(L, -1)) continue;
      const std::string_view name = ToStringView(L, -2);
      if (name.size() > kMaxNameBytes || !IsUtf8(name)) {
        return fmt::format("the names of a service's functions must be UTF-8, of {} bytes at most",
                           kMaxNameBytes);
      }
      functions_.emplace_back(name);
    }
    std::ranges::sort(functions_);
    return std::nullopt;
  }

  static int Answer(lua_State* L) {
    RunningCall& call = RunningCall::Current(L);
    const std::string& name = call.function();
    // No function has a longer name, and a client's megabytes should not become the service's.
    lua_pushlstring(L, name.data(), std::min(name.size(), kMaxNameBytes + 1));
    if (lua_rawget(L, kTable) != LUA_TFUNCTION) {
      call.Refuse(Self(L).NoSuchFunction(name));
      return 0;
    }
    const int arguments = call.PushArguments(L);
    if (arguments < 0) return 0;
    lua_callk(L, arguments, LUA_MULTRET, 0, RunningCall::KeepResults);
    return RunningCall::KeepResults(L, LUA_OK, 0);
  }

  [[nodiscard]] absl::Status NoSuchFunction(std::string_view name) const {
    constexpr size_t kMostShown = 20;
    const std::span shown = std::span(functions_).first(std::min(functions_.size(), kMostShown));
    return absl::NotFoundError(fmt::format("service '{}' has no function '{}'; it has {}{}{}",
                                           service(), Utf8Prefix(name, kMaxNameBytes),
                                           shown.empty() ? "none" : "", fmt::join(shown, ", "),
                                           shown.size() < functions_.size() ? ", ..." : ""));
  }

  const std::shared_ptr<std::atomic<int>> unloaded_;
  std::vector<std::string> functions_;
};

void RetireAll(const Desks& desks) {
  for (const std::shared_ptr<Desk>& desk : desks) desk->Retire();
}

class Version final : public Service {
 public:
  Version(std::shared_ptr<RunningScript> script, std::string name, Vm& main_vm, int workers)
      : script_(std::move(script)), name_(std::move(name)) {
    const int copies = std::max(workers, 1);
    const auto unloaded = std::make_shared<std::atomic<int>>(copies);
    const bool own_vm = workers > 0 || script_->spec().isolated;
    for (int i = 0; i < copies; ++i) {
      Desk& desk = *desks_->emplace_back(std::make_shared<Copy>(name_, unloaded));
      instances_.push_back(&desk.Open(own_vm ? PooledVm::NewFor(*script_) : main_vm, script_,
                                      Copy::Main, workers > 0 ? Place::kCopy : Place::kRoot));
    }
  }

  [[nodiscard]] std::shared_ptr<Script> script() const override { return script_; }

  [[nodiscard]] CallCounts counts() const override {
    CallCounts total;
    for (const std::shared_ptr<Desk>& desk : *desks_) {
      const CallCounts counts = desk->counts();
      total.answered += counts.answered;
      total.failed += counts.failed;
      total.in_flight += counts.in_flight;
    }
    return total;
  }

  void Load() override { script_->Join(std::exchange(instances_, {})); }

  void Publish() override {
    const auto before = directory().Publish(script_->name_space(), name_, desks_);
    if (before != nullptr && before != desks_) RetireAll(*before);
  }

  void Retire() override {
    directory().Withdraw(script_->name_space(), name_, *desks_);
    RetireAll(*desks_);
  }

 private:
  [[nodiscard]] Directory& directory() const { return *script_->context().services; }

  const std::shared_ptr<RunningScript> script_;
  const std::string name_;
  const std::shared_ptr<Desks> desks_ = std::make_shared<Desks>();
  std::vector<Instance*> instances_;  // Until they are started.
};

}  // namespace

std::shared_ptr<Service> NewService(std::shared_ptr<RunningScript> script, std::string name,
                                    Vm& main_vm, int workers) {
  return std::make_shared<Version>(std::move(script), std::move(name), main_vm, workers);
}

}  // namespace luad
