// The script that script.eval starts.

#pragma once

#include <lua.hpp>
#include <memory>
#include <string_view>

#include "runtime/bindings/reply.h"
#include "runtime/sandbox/eval_cache.h"

namespace luad {

class Child final : public Reply, public ScriptObserver, public Employer {
 public:
  struct Spec {
    std::string_view source;
    std::string_view name = "eval";
    ScriptLimits limits;
  };

  struct Started {
    std::shared_ptr<Child> child;
    std::shared_ptr<RunningScript> script;
    size_t bytes = 0;  // What it holds outside its own budget, for the parent to pay.
  };

  // For the task that is running in `parent`. The packed arguments are in its scratch.
  static Started Start(Instance& parent, const Spec& spec);

  explicit Child(Instance& parent);
  ~Child() override;

  // For a child that outlives its parent's wait: for as long as it does, it holds `bytes` of the
  // parent's memory and the place of a worker, which it takes over.
  void KeepCharge(const Instance& parent, size_t bytes);

 private:
  static int Main(lua_State* L);
  static int KeepBytecode(lua_State* L, const void* bytes, size_t size, void* child);
  bool Load(lua_State* L);

  // It has no way to write any.
  Flow OnOutput(std::string_view /*bytes*/) override { return Flow::kContinue; }
  Flow OnLog(LogLevel /*level*/, std::string_view /*text*/) override { return Flow::kContinue; }
  Flow OnEmit(std::string_view /*packed_value*/) override { return Flow::kContinue; }
  void OnProgress(double /*done*/, double /*total*/) override {}

  void OnEnd(bool aborted) override;
  void OnFinish(Outcome outcome) override;

  EvalCache& cache_;
  std::shared_ptr<Vm> vm_;
  std::shared_ptr<RunningScript> payer_;
  std::optional<Account> charge_;
  // One of these is set.
  std::shared_ptr<const EvalCache::Chunk> cached_;
  std::shared_ptr<EvalCache::Chunk> fresh_;
};

}  // namespace luad
