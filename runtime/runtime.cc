#include "luad/runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "luad/packed.h"
#include "runtime/sandbox/script_main.h"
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
      : context_(std::move(options), Pool::Turns::kShort), main_vm_(context_) {}

  ~SandboxedRuntime() override {
    Shutdown();
    context_.pool.Stop();
  }

  absl::StatusOr<std::shared_ptr<Script>> Start(ScriptSpec spec,
                                                std::shared_ptr<ScriptObserver> observer) override {
    const RuntimeLimits& limits = context_.options.limits;
    if (absl::Status status = Prepare(spec, limits); !status.ok()) return status;
    auto script = std::make_shared<RunningScript>(context_, std::move(spec), std::move(observer),
                                                  [this](RunningScript& ended) { Forget(ended); });
    {
      const std::lock_guard lock(mutex_);
      if (shut_down_) return absl::UnavailableError(kShuttingDown);
      if (scripts_.size() >= limits.scripts) {
        return absl::ResourceExhaustedError(
            fmt::format("the limit of {} scripts at once is reached", limits.scripts));
      }
      scripts_.emplace(script.get(), script);
    }
    Vm& vm = script->spec().isolated ? PooledVm::NewFor(*script) : main_vm_.vm();
    Instance::Create(vm, script, ScriptMain).Launch();
    return script;
  }

  absl::StatusOr<std::unique_ptr<ChannelPort>> OpenChannel(std::string_view name_space,
                                                           std::string_view name,
                                                           ChannelUse use) override {
    auto channel = context_.named_channels.Open(name_space, name, use);
    if (!channel.ok()) return channel.status();
    return MakePort(*std::move(channel));
  }

  void Shutdown() override {
    std::unique_lock lock(mutex_);
    shut_down_ = true;
    for (const auto& [key, script] : scripts_)
      script->Stop({ErrorKind::kInterrupted, kShuttingDown});
    all_ended_.wait(lock, [this] { return scripts_.empty(); });
  }

 private:
  static constexpr const char* kShuttingDown = "the daemon is shutting down";

  void Forget(RunningScript& script) {
    const std::lock_guard lock(mutex_);
    scripts_.erase(&script);
    if (shut_down_ && scripts_.empty()) all_ended_.notify_all();
  }

  Context context_;
  PooledVm main_vm_;
  std::mutex mutex_;
  std::condition_variable all_ended_;
  absl::flat_hash_map<RunningScript*, std::shared_ptr<RunningScript>> scripts_;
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
