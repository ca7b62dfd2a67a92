#include "runtime/sandbox/child.h"

#include "runtime/codec/pack.h"
#include "runtime/sandbox/script_main.h"
#include "runtime/vm/environment.h"
#include "runtime/vm/pooled_vm.h"
#include "runtime/vm/source.h"

namespace luad {

Child::Child(Instance& parent)
    : Reply(parent.script().budget()), cache_(*parent.vm().context().eval_cache) {
  if (!parent.children_vm()) {
    parent.children_vm() = PooledVm::NewForChildren(parent.script());
    parent.Charge(kChildrenGarbageBytes);
  }
  vm_ = parent.children_vm();
}

Child::~Child() {
  if (payer_) payer_->workers().Remove();
}

void Child::KeepCharge(const Instance& parent, size_t bytes) {
  payer_ = parent.shared_script();
  charge_.emplace(payer_->budget(), 0).Charge(bytes);
}

Child::Started Child::Start(Instance& parent, const Spec& spec) {
  auto child = std::make_shared<Child>(parent);
  std::string& packed_args = parent.scratch().packed;
  const std::string& name_space = parent.script().name_space();
  child->cached_ = child->cache_.Find(name_space, spec.name, spec.source);
  if (!child->cached_) {
    child->fresh_ = std::make_shared<EvalCache::Chunk>(name_space, std::string(spec.name),
                                                       std::string(spec.source), "");
  }
  const size_t bytes = sizeof(Child) + sizeof(RunningScript) + sizeof(Instance) +
                       spec.source.size() + packed_args.size();

  ScriptSpec script_spec;
  script_spec.packed_args = std::move(packed_args);
  script_spec.limits = spec.limits;
  auto script =
      std::make_shared<RunningScript>(parent.shared_script(), std::move(script_spec), child);
  Instance::Create(*child->vm_, script, {Main, Place::kRoot, child, parent.ShareCpu()}).Launch();
  return {std::move(child), std::move(script), bytes};
}

int Child::Main(lua_State* L) {
  Instance& instance = Instance::Current(L);
  if (!static_cast<Child*>(instance.employer())->Load(L)) return FailWith(L, ErrorKind::kSyntax);
  InsertEnvironment(L);
  instance.scratch().packed = instance.script().spec().packed_args;
  lua_call(L, UnpackList(L, instance.scratch()), LUA_MULTRET);
  return KeepScriptResults(L, LUA_OK, 0);
}

bool Child::Load(lua_State* L) {
  if (cached_) return LoadOwnBytecode(L, cached_->bytecode);
  if (!LoadFile(L, fresh_->source, fresh_->name.c_str())) return false;
  if (lua_dump(L, KeepBytecode, this, /*strip=*/0) == 0) cache_.Add(fresh_);
  return true;
}

// A constant is written again for each function that has it, so this can far outgrow the source.
int Child::KeepBytecode(lua_State* L, const void* bytes, size_t size, void* child) {
  const Child& self = *static_cast<Child*>(child);
  std::string& bytecode = self.fresh_->bytecode;
  if (bytecode.size() + size > self.cache_.most_chunk_bytes()) return 1;
  bytecode.append(static_cast<const char*>(bytes), size);
  Instance::Current(L).Charge(size);
  luad_poll(L);
  return 0;
}

void Child::OnEnd(bool /*aborted*/) { vm_.reset(); }

void Child::OnFinish(Outcome outcome) {
  Put({{}, {}, std::move(outcome.packed_results), std::move(outcome.failure)});
}

}  // namespace luad
