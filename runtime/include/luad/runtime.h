// The runtime: a main VM, workers, and a pool of threads that run sandboxed scripts.

#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "luad/limits.h"
#include "luad/named_channel.h"
#include "luad/script.h"
#include "luad/service.h"

namespace luad {

class HttpClient;  // luad/http.h
class Store;       // luad/store.h

struct RuntimeOptions {
  int threads = 1;
  // Folders with modules that every script may require.
  std::vector<std::filesystem::path> lua_path;
  RuntimeLimits limits;
  // Behind the modules `store` and `http`. Without one, its module's functions raise.
  std::shared_ptr<Store> store = nullptr;
  std::shared_ptr<HttpClient> http = nullptr;
  // What script.secret gives, by namespace and name.
  std::map<std::pair<std::string, std::string>, std::string> secrets = {};
  // For an allocator that keeps freed memory by thread. Each of the runtime's threads calls it when
  // it has nothing to do, once a second at most: if scripts have run since its last call, or after
  // Runtime::ReleaseMemory.
  std::function<void(bool scripts_ran)> release_memory = nullptr;
  // For tests of running out of memory. It is asked, on a VM's thread, before each growth of a
  // script's Lua heap, and true refuses that as the hard limit would.
  std::function<bool(const ScriptSpec&)> refuse_allocation = nullptr;
};

// Any thread may call a Runtime, and no call runs Lua or waits for a script, except Shutdown. The
// runtime takes SIGURG for its time slices, and aims it at its own threads only.
class Runtime {
 public:
  static absl::StatusOr<std::unique_ptr<Runtime>> Create(RuntimeOptions options);

  // Shuts down. Every ChannelPort must be gone by now; a Script may outlive the runtime.
  virtual ~Runtime() = default;

  // Starts a script, or says why not and never calls the observer: INVALID_ARGUMENT for a bad name,
  // module list or `packed_args`, RESOURCE_EXHAUSTED past a limit, UNAVAILABLE after Shutdown. A
  // source that does not compile is a script that fails.
  virtual absl::StatusOr<std::shared_ptr<Script>> Start(
      ScriptSpec spec, std::shared_ptr<ScriptObserver> observer) = 0;

  // For a host that stores a script before it starts it: an id, and the errors of Start that the
  // spec alone decides.
  virtual std::string NewId() = 0;
  virtual absl::Status Validate(ScriptSpec& spec) const = 0;

  // The scripts of a namespace that have not ended, services and REPLs among them, in no order.
  virtual std::vector<std::shared_ptr<Script>> Scripts(std::string_view name_space) = 0;
  // One of them, or null.
  virtual std::shared_ptr<Script> Find(std::string_view name_space, std::string_view id) = 0;

  // Makes a version of a service, or fails as Start does. Service::Load must follow.
  virtual absl::StatusOr<std::shared_ptr<Service>> CreateService(
      ServiceSpec spec, std::shared_ptr<ServiceObserver> observer) = 0;

  // For calls to the published services of a namespace.
  virtual std::shared_ptr<Caller> NewCaller(std::string_view name_space,
                                            std::shared_ptr<CallObserver> observer) = 0;

  // Fails as Start does. `spec.source` is not used, and `spec.limits.cpu` and `timeout` are for
  // each line. `lines` hears how each ended, after `observer` has heard what it wrote.
  virtual absl::StatusOr<std::unique_ptr<Repl>> StartRepl(ScriptSpec spec,
                                                          std::shared_ptr<ScriptObserver> observer,
                                                          std::shared_ptr<CallObserver> lines) = 0;

  // INVALID_ARGUMENT for a bad name, RESOURCE_EXHAUSTED past the limit on named channels.
  virtual absl::StatusOr<std::unique_ptr<ChannelPort>> OpenChannel(std::string_view name_space,
                                                                   std::string_view name,
                                                                   ChannelUse use) = 0;

  // What all scripts hold, and all Lua heaps with their garbage, to within a few KiB for each.
  [[nodiscard]] virtual size_t memory_bytes() const = 0;

  // For when the host has freed what the runtime gave it. See RuntimeOptions::release_memory.
  virtual void ReleaseMemory() = 0;

  // Refuses new scripts, stops the others as `interrupted`, and returns when every observer has had
  // OnFinish: after about kGrace at most. Pending transfers are the host's to withdraw.
  virtual void Shutdown() = 0;
};

}  // namespace luad
