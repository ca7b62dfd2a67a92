#include "luad/runtime.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "luad/packed.h"
#include "runtime/roster.h"
#include "runtime/sandbox/eval_cache.h"
#include "runtime/sandbox/script_main.h"
#include "runtime/service/directory.h"
#include "runtime/service/repl.h"
#include "runtime/service/service.h"
#include "runtime/vm/context.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/pooled_vm.h"
#include "runtime/vm/reclaimer.h"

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
        fmt::format("the source with its modules has {} bytes, past the limit of {} (--max-source)",
                    bytes, FormatBytes(limits.source_bytes)));
  }
  if (spec.modules.size() > kMostModules) {
    return absl::ResourceExhaustedError(fmt::format(
        "the script has {} modules, past the limit of {}", spec.modules.size(), kMostModules));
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
      : context_(std::move(options), Pool::Turns::kShort),
        roster_(context_),
        reclaimer_(context_, [this] { return roster_.All(); }) {
    context_.services = std::make_shared<Directory>();
    context_.eval_cache = std::make_shared<EvalCache>(context_.options.limits.eval_cache_bytes);
  }

  ~SandboxedRuntime() override {
    Shutdown();
    context_.pool.Stop();
  }

  absl::StatusOr<std::shared_ptr<Script>> Start(ScriptSpec spec,
                                                std::shared_ptr<ScriptObserver> observer) override {
    auto admitted = Admit(std::move(spec), std::move(observer), Role::kPlain);
    if (!admitted.ok()) return admitted.status();
    Instance::Create(VmFor(*admitted), admitted->script, {ScriptMain}).Launch();
    return std::move(admitted->script);
  }

  std::string NewId() override { return NewScriptId(context_); }

  absl::Status Validate(ScriptSpec& spec) const override {
    return Prepare(spec, context_.options.limits);
  }

  std::vector<std::shared_ptr<Script>> Scripts(std::string_view name_space) override {
    return roster_.Of(name_space);
  }

  std::shared_ptr<Script> Find(std::string_view name_space, std::string_view id) override {
    return roster_.Find(name_space, id);
  }

  absl::StatusOr<std::shared_ptr<Service>> CreateService(
      ServiceSpec spec, std::shared_ptr<ServiceObserver> observer) override {
    if (absl::Status status = CheckService(spec, context_.options.limits); !status.ok()) {
      return status;
    }
    auto admitted =
        Admit(std::move(spec.script), std::move(observer), Role::kService, spec.workers);
    if (!admitted.ok()) return admitted.status();
    return NewService(std::move(admitted->script), std::move(spec.name), admitted->main_vm,
                      spec.workers);
  }

  std::shared_ptr<Caller> NewCaller(std::string_view name_space,
                                    std::shared_ptr<CallObserver> observer) override {
    return std::make_shared<RoutingCaller>(context_.services, name_space,
                                           context_.options.limits.value, std::move(observer));
  }

  absl::StatusOr<std::unique_ptr<Repl>> StartRepl(ScriptSpec spec,
                                                  std::shared_ptr<ScriptObserver> observer,
                                                  std::shared_ptr<CallObserver> lines) override {
    const auto admitted = Admit(std::move(spec), std::move(observer), Role::kRepl);
    if (!admitted.ok()) return admitted.status();
    return NewRepl(admitted->script, VmFor(*admitted), std::move(lines));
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

  void ReleaseMemory() override { context_.pool.AskToTidy(); }

  void Shutdown() override { roster_.Shutdown(); }

 private:
  absl::StatusOr<Roster::Admitted> Admit(ScriptSpec spec, std::shared_ptr<ScriptObserver> observer,
                                         Role role, size_t workers = 0) {
    if (absl::Status status = Validate(spec); !status.ok()) return status;
    return roster_.Admit(std::move(spec), std::move(observer), role, std::max<size_t>(workers, 1));
  }

  static Vm& VmFor(const Roster::Admitted& admitted) {
    RunningScript& script = *admitted.script;
    return script.spec().isolated ? PooledVm::NewFor(script) : admitted.main_vm;
  }

  Context context_;
  Roster roster_;
  Reclaimer reclaimer_;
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
