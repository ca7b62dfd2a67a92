#include "luad/embed.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <future>
#include <msgpack/pack.hpp>
#include <msgpack/sbuffer.hpp>
#include <thread>

#include "runtime/bindings/task.h"
#include "runtime/embed/loop.h"
#include "runtime/embed/module.h"
#include "runtime/embed/pinned_fork.h"
#include "runtime/vm/context.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

constexpr char kSentinelKey = 0;
constexpr size_t kNoLimit = SIZE_MAX;

// Only what the system could not bear is refused.
RuntimeOptions HostOptions() {
  constexpr size_t kStacks = 20'000;
  return {.threads = std::max(1, static_cast<int>(std::thread::hardware_concurrency())),
          .lua_path = {},
          .limits = {.memory_bytes = kNoLimit,
                     .value = {.bytes = kGiB},
                     .workers = kNoLimit,
                     .workers_per_script = kNoLimit,
                     .parked_waits = kStacks,
                     .parked_waits_per_script = kStacks,
                     .named_channels = kNoLimit,
                     .named_channel_bytes = kNoLimit,
                     .namespace_share = {.percent = 100}}};
}

ScriptSpec HostSpec() {
  ScriptSpec spec;
  spec.limits = {.cpu = kForever, .memory_bytes = kNoLimit};
  return spec;
}

// The host prints for itself. All that comes here is errors that nobody else sees.
class ErrorPrinter final : public ScriptObserver {
  Flow OnLog(LogLevel /*level*/, std::string_view text) override {
    const std::string line = fmt::format("luad: {}\n", text);
    std::fwrite(line.data(), 1, line.size(), stderr);
    return Flow::kContinue;
  }
  Flow OnOutput(std::string_view /*bytes*/) override { return Flow::kContinue; }
  Flow OnEmit(std::string_view /*packed_value*/) override { return Flow::kContinue; }
  void OnProgress(double /*done*/, double /*total*/) override {}
  void OnFinish(Outcome /*outcome*/) override {}
};

// The whole Lua state is one script, whose first task is the host's own code.
class Embedding final : private Host {
 public:
  // The state's own, made on first use. Can raise.
  static Embedding& Of(lua_State* L);

  Vm& vm() { return vm_; }
  [[nodiscard]] int fd() const { return loop_.fd(); }
  [[nodiscard]] bool has_tasks() const { return instance_->has_other_tasks(); }

  Instant Step() {
    const bool in_finalizer = lua_gc(main_thread_, LUA_GCISRUNNING) < 0;
    if (in_turn_ || in_finalizer) return Pool::kAtOnce;
    const Instant due = Turn();
    RenewSentinel(main_thread_);
    return due;
  }

 private:
  void Open(lua_State* L);
  void RunUntil(const bool& done) override;
  int ForkPinned(lua_State* L) override;
  void OnNewResource(lua_State* L) override { RenewSentinel(L); }
  [[nodiscard]] bool HasInterruptHook() const;
  void RenewSentinel(lua_State* L);
  static int OnFinalize(lua_State* L);
  void Close(lua_State* L);

  Instant Turn() {
    in_turn_ = true;
    const Instant due = loop_.Turn(vm_);
    in_turn_ = false;
    return due;
  }

  Context context_{HostOptions(), Pool::Turns::kUnbounded};
  Loop loop_;
  Vm vm_{context_, loop_.mailbox(), Vm::Use::kShared};
  Instance* instance_ = nullptr;
  lua_State* main_thread_ = nullptr;
  std::promise<void> script_ended_;
  bool in_turn_ = false;
};

Embedding& Embedding::Of(lua_State* L) {
  const bool is_open = lua_rawgetp(L, LUA_REGISTRYINDEX, &kSentinelKey) == LUA_TUSERDATA;
  auto* embedding = is_open ? *static_cast<Embedding**>(lua_touserdata(L, -1)) : nullptr;
  lua_pop(L, 1);
  if (is_open) return *embedding;
  if (PushModule(L)) luaL_error(L, "luad cannot be opened in a worker, or again after its end");

  luaL_checkversion(L);
  embedding = new Embedding();
  if (embedding->fd() < 0) {
    delete embedding;
    luaL_error(L, "luad needs a file descriptor, and there is none left");
  }
  embedding->Open(L);
  return *embedding;
}

void Embedding::Open(lua_State* L) {
  vm_.Adopt(L);
  instance_ = &Instance::Create(
      vm_,
      std::make_shared<RunningScript>(
          context_, std::make_shared<Namespace>(context_, std::string(kDefaultNamespace)),
          HostSpec(), std::make_shared<ErrorPrinter>(),
          [this](RunningScript&) { script_ended_.set_value(); }),
      {.main = nullptr});
  instance_->AdoptHost(L, *this);
  main_thread_ = instance_->task().thread();
  instance_->Launch();
  OpenModule(L);
  RenewSentinel(L);
}

// On Ctrl-C the interpreter sets a hook for every event, which cannot fire while its main chunk
// waits.
bool Embedding::HasInterruptHook() const {
  return lua_gethookmask(main_thread_) ==
         (LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT);
}

void Embedding::RunUntil(const bool& done) {
  const bool has_debugger = HasInterruptHook();
  while (true) {
    const Instant due = Turn();
    if (done) break;
    if (vm_.closing || has_debugger || !HasInterruptHook()) {
      loop_.Sleep(due);
    } else {
      lua_sethook(main_thread_, nullptr, 0, 0);
      instance_->InterruptHost("interrupted!");
    }
  }
  RenewSentinel(main_thread_);
}

int Embedding::ForkPinned(lua_State* L) {
  // Signals go to the thread that the worker keeps, so that must wake the one that the VM is on.
  return RunPinnedFork(L, [this] {
    if (HasInterruptHook()) loop_.mailbox().PostCall([] {});
  });
}

// lua_close runs finalizers from the newest object to the oldest. Tasks must be cancelled while
// their channels and files are still whole, so the object whose finalizer does that is made anew
// whenever tasks have run or a resource is made.
void Embedding::RenewSentinel(lua_State* L) {
  if (vm_.closing || !lua_checkstack(L, 3)) return;
  *static_cast<Embedding**>(lua_newuserdatauv(L, sizeof(void*), 0)) = this;
  if (luaL_newmetatable(L, "luad.sentinel")) {
    lua_pushcfunction(L, OnFinalize);
    lua_setfield(L, -2, "__gc");
  }
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &kSentinelKey);
}

int Embedding::OnFinalize(lua_State* L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &kSentinelKey);
  if (!lua_rawequal(L, 1, -1)) return 0;
  lua_pushnil(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &kSentinelKey);
  (*static_cast<Embedding**>(lua_touserdata(L, 1)))->Close(L);
  return 0;
}

void Embedding::Close(lua_State* L) {
  // From the end of its instance to the end of the script, a worker runs no Lua code.
  constexpr Duration kLastWorkerTime = std::chrono::milliseconds(250);
  vm_.closing = true;
  if (in_turn_) {
    // A task has called os.exit, so no other can run. None may be woken in freed memory, either.
    instance_->ForceTasks();
  } else {
    instance_->DismissHost();
  }
  luad_setcontrol(L, nullptr);
  // A worker that computes or blocks in C cannot be stopped. It is left all that it may still use.
  if (in_turn_ ||
      script_ended_.get_future().wait_for(kLastWorkerTime) != std::future_status::ready) {
    return;
  }
  context_.pool.Stop();
  delete this;
}

Embedding& From(luad_Runtime* runtime) { return *reinterpret_cast<Embedding*>(runtime); }

}  // namespace
}  // namespace luad

int luaopen_luad(lua_State* L) {
  if (luad::PushModule(L)) return 1;
  luad::Embedding::Of(L);
  return luad::PushModule(L) ? 1 : 0;
}

luad_Runtime* luad_open(lua_State* L) {
  return reinterpret_cast<luad_Runtime*>(&luad::Embedding::Of(L));
}

lua_State* luad_scheduler(luad_Runtime* runtime) { return luad::From(runtime).vm().scheduler(); }

void luad_spawn(lua_State* L, int arguments) {
  luaL_checkstack(L, LUA_MINSTACK, nullptr);
  luad::SpawnTask(L, arguments);
}

int luad_step(luad_Runtime* runtime) {
  const luad::Instant due = luad::From(runtime).Step();
  if (due == luad::kNever) return -1;
  const luad::Instant now = luad::Now();
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max(due, now) - now);
  return static_cast<int>(std::min<int64_t>(left.count(), INT_MAX));
}

int luad_fd(luad_Runtime* runtime) { return luad::From(runtime).fd(); }

int luad_has_tasks(luad_Runtime* runtime) { return luad::From(runtime).has_tasks(); }

luad_PostResult luad_post(luad_Runtime* runtime, const char* name, const char* bytes, size_t size) {
  luad::Context& context = luad::From(runtime).vm().context();
  const auto channel =
      context.named_channels.Open(luad::kDefaultNamespace, name, luad::ChannelUse::kSend);
  if (!channel.ok() || size > context.options.limits.value.bytes) return LUAD_INVALID;

  msgpack::sbuffer header(sizeof(uint64_t));
  msgpack::packer(header).pack_bin(static_cast<uint32_t>(size));
  luad::Value value = {.packed = std::string(header.data(), header.size()).append(bytes, size)};
  const luad::TransferResult result = (*channel)->TrySend(value);
  if (result == luad::TransferResult::kDone) return LUAD_POSTED;
  return result == luad::TransferResult::kClosed ? LUAD_CLOSED : LUAD_FULL;
}
