#include "luad/runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "luad/packed.h"
#include "runtime/sandbox/eval_cache.h"
#include "runtime/sandbox/script_main.h"
#include "runtime/service/directory.h"
#include "runtime/service/repl.h"
#include "runtime/service/service.h"
#include "runtime/vm/context.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/pooled_vm.h"

namespace luad {
namespace {

absl::Status CheckName(std::string_view what, std::string_view name) {
  // Room for any file's path.
  constexpr size_t kMostBytes = 4096;
  if (!name.empty() && name.size() <= kMostBytes && name.find('\0') == std::string_view::npos) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      fmt::format("{} must have 1 to {} bytes, none of them zero", what, kMostBytes));
}

absl::Status CheckService(const ServiceSpec& spec, const RuntimeLimits& limits) {
  constexpr size_t kMostBytes = 128;
  const std::string& name = spec.name;
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (name.empty() || name.size() > kMostBytes || !absl::ascii_isalnum(name.front()) ||
      !std::ranges::all_of(name, plain)) {
    return absl::InvalidArgumentError(fmt::format(
        "a service's name must have 1 to {} letters, digits, '_', '-' or '.', and start "
        "with a letter or digit",
        kMostBytes));
  }
  if (spec.workers < 0 || static_cast<size_t>(spec.workers) > limits.service_workers) {
    return absl::InvalidArgumentError(
        fmt::format("a service can have {} workers at most", limits.service_workers));
  }
  return absl::OkStatus();
}

// Checks a script, sorts its modules by name and gives each a file.
absl::Status Prepare(ScriptSpec& spec, const RuntimeLimits& limits) {
  if (const size_t bytes = SourceBytes(spec); bytes > limits.source_bytes) {
    return absl::ResourceExhaustedError(
        fmt::format("the source with its modules has {} bytes, past the limit of {}", bytes,
                    FormatBytes(limits.source_bytes)));
  }
  absl::Status status = CheckName("the script's name", spec.name);
  std::ranges::sort(spec.modules, {}, &ModuleSource::name);
  for (ModuleSource& module : spec.modules) {
    if (module.file.empty()) module.file = absl::StrReplaceAll(module.name, {{".", "/"}}) + ".lua";
    status.Update(CheckName("a module's name", module.name));
    status.Update(CheckName("a module's file", module.file));
  }
  if (const auto twin = std::ranges::adjacent_find(spec.modules, {}, &ModuleSource::name);
      twin != spec.modules.end()) {
    status.Update(
        absl::InvalidArgumentError(fmt::format("two modules are named '{}'", twin->name)));
  }
  if (!spec.packed_args.empty()) {
    status.Update(ValidatePackedList(spec.packed_args, "argument", limits.value));
  }
  return status;
}

class SandboxedRuntime final : public Runtime {
 public:
  explicit SandboxedRuntime(RuntimeOptions options)
      : context_(std::move(options), Pool::Turns::kShort), main_vm_(context_) {
    context_.services = std::make_shared<Directory>();
    context_.eval_cache = std::make_shared<EvalCache>(context_.options.limits.eval_cache_bytes);
  }

  ~SandboxedRuntime() override {
    Shutdown();
    context_.pool.Stop();
  }

  absl::StatusOr<std::shared_ptr<Script>> Start(ScriptSpec spec,
                                                std::shared_ptr<ScriptObserver> observer) override {
    auto script = Admit(std::move(spec), std::move(observer), Role::kPlain);
    if (!script.ok()) return script.status();
    Instance::Create(VmFor(**script), *script, {ScriptMain}).Launch();
    return *std::move(script);
  }

  std::string NewId() override { return NewScriptId(context_); }

  absl::Status Validate(ScriptSpec& spec) const override {
    return Prepare(spec, context_.options.limits);
  }

  std::vector<std::shared_ptr<Script>> Scripts(std::string_view name_space) override {
    std::vector<std::shared_ptr<Script>> found;
    const std::lock_guard lock(mutex_);
    for (const auto& [id, script] : scripts_) {
      if (script->name_space() == name_space) found.push_back(script);
    }
    return found;
  }

  std::shared_ptr<Script> Find(std::string_view name_space, std::string_view id) override {
    const std::lock_guard lock(mutex_);
    const auto found = scripts_.find(id);
    if (found == scripts_.end() || found->second->name_space() != name_space) return nullptr;
    return found->second;
  }

  absl::StatusOr<std::shared_ptr<Service>> CreateService(
      ServiceSpec spec, std::shared_ptr<ServiceObserver> observer) override {
    if (absl::Status status = CheckService(spec, context_.options.limits); !status.ok()) {
      return status;
    }
    auto script = Admit(std::move(spec.script), std::move(observer), Role::kService, spec.workers);
    if (!script.ok()) return script.status();
    return NewService(*std::move(script), std::move(spec.name), main_vm_.vm(), spec.workers);
  }

  std::shared_ptr<Caller> NewCaller(std::string_view name_space,
                                    std::shared_ptr<CallObserver> observer) override {
    return std::make_shared<RoutingCaller>(context_.services, name_space,
                                           context_.options.limits.value, std::move(observer));
  }

  absl::StatusOr<std::unique_ptr<Repl>> StartRepl(ScriptSpec spec,
                                                  std::shared_ptr<ScriptObserver> observer,
                                                  std::shared_ptr<CallObserver> lines) override {
    const auto script = Admit(std::move(spec), std::move(observer), Role::kRepl);
    if (!script.ok()) return script.status();
    return NewRepl(*script, VmFor(**script), std::move(lines));
  }

  absl::StatusOr<std::unique_ptr<ChannelPort>> OpenChannel(std::string_view name_space,
                                                           std::string_view name,
                                                           ChannelUse use) override {
    auto channel = context_.named_channels.Open(name_space, name, use);
    if (!channel.ok()) return channel.status();
    return MakePort(*std::move(channel));
  }

  [[nodiscard]] size_t memory_bytes() const override {
    return context_.memory->used() + context_.overhead->used();
  }

  void Shutdown() override {
    std::unique_lock lock(mutex_);
    shut_down_ = true;
    for (const auto& [id, script] : scripts_) {
      script->Stop({ErrorKind::kInterrupted, kShuttingDown});
    }
    all_ended_.wait(lock, [this] { return scripts_.empty(); });
  }

 private:
  // The script must then be given an instance. Each of a service's `workers` counts as a script.
  absl::StatusOr<std::shared_ptr<RunningScript>> Admit(ScriptSpec spec,
                                                       std::shared_ptr<ScriptObserver> observer,
                                                       Role role, size_t workers = 0) {
    if (absl::Status status = Validate(spec); !status.ok()) return status;
    const size_t weight = std::max<size_t>(workers, 1);
    auto script = std::make_shared<RunningScript>(
        context_, std::move(spec), std::move(observer),
        [this, weight](RunningScript& ended) { Forget(ended, weight); }, role);
    const size_t most = context_.options.limits.scripts;
    const std::lock_guard lock(mutex_);
    if (shut_down_) return absl::UnavailableError(kShuttingDown);
    if (weight_ + weight > most) {
      return absl::ResourceExhaustedError(
          fmt::format("the limit of {} scripts at once is reached", most));
    }
    if (!scripts_.try_emplace(script->id(), script).second) {
      return absl::AlreadyExistsError(fmt::format("script {} is running already", script->id()));
    }
    weight_ += weight;
    return script;
  }

  Vm& VmFor(RunningScript& script) {
    return script.spec().isolated ? PooledVm::NewFor(script) : main_vm_.vm();
  }

  void Forget(RunningScript& script, size_t weight) {
    const std::lock_guard lock(mutex_);
    scripts_.erase(script.id());
    weight_ -= weight;
    if (shut_down_ && scripts_.empty()) all_ended_.notify_all();
  }

  Context context_;
  PooledVm main_vm_;
  std::mutex mutex_;
  std::condition_variable all_ended_;
  absl::flat_hash_map<std::string_view, std::shared_ptr<RunningScript>> scripts_;  // By id.
  size_t weight_ = 0;
  bool shut_down_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Create(RuntimeOptions options) {
  if (options.threads < 1) return absl::InvalidArgumentError("the runtime needs a thread");
  for (const std::filesystem::path& folder : options.lua_path) {
    if (std::error_code error; !std::filesystem::is_directory(folder, error)) {
      return absl::InvalidArgumentError(
          fmt::format("the Lua path {} is not a folder", folder.string()));
    }
  }
  return std::make_unique<SandboxedRuntime>(std::move(options));
}

}  // namespace luad
