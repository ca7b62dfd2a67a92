// The environment in the daemon: everything that a script can reach.
//
// A VM builds one template of a script's globals, and each script gets its own copy of every table
// in it that its code can reach. The one instance of an exclusive VM takes the template itself,
// which is completed only that far. A VM for children has only what is pure: nothing in it can
// wait, or reach outside.

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>
#include <span>
#include <string_view>

#include "runtime/bindings/channel.h"
#include "runtime/bindings/coroutine.h"
#include "runtime/bindings/http.h"
#include "runtime/bindings/json.h"
#include "runtime/bindings/output.h"
#include "runtime/bindings/script.h"
#include "runtime/bindings/service.h"
#include "runtime/bindings/store.h"
#include "runtime/bindings/task.h"
#include "runtime/bindings/task_lock.h"
#include "runtime/bindings/thread.h"
#include "runtime/bindings/userdata.h"
#include "runtime/codec/shape.h"
#include "runtime/sandbox/base.h"
#include "runtime/sandbox/modules.h"
#include "runtime/vm/context.h"
#include "runtime/vm/embedded.h"
#include "runtime/vm/environment.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

// The template is a list in the registry, under this key's address.
constexpr char kTemplateKey = 0;
enum TemplatePart : int { kGlobals = 1, kLoaded, kStringMetatable, kMakeRequire, kFirstLibrary };

void Open(lua_State* L, lua_CFunction open) {
  lua_pushcfunction(L, open);
  lua_call(L, 0, 1);
}

// Takes all other fields out of the table at the top of the stack.
void KeepOnly(lua_State* L, std::initializer_list<std::string_view> names) {
  for (lua_pushnil(L); lua_next(L, -2) != 0;) {
    lua_pop(L, 1);
    if (std::ranges::find(names, lua_tostring(L, -1)) != names.end()) continue;
    lua_pushvalue(L, -1);
    lua_pushnil(L);
    lua_rawset(L, -4);
  }
}

void SetFunction(lua_State* L, const char* name, lua_CFunction function) {
  lua_pushcfunction(L, function);
  lua_setfield(L, -2, name);
}

bool IsPure(lua_State* L) { return Vm::Of(L).use() == Vm::Use::kChildren; }

void PushBase(lua_State* L) {
  Open(L, luaopen_base);
  KeepOnly(L, {"_VERSION", "assert", "error", "ipairs", "next", "pairs", "rawequal", "rawget",
               "rawlen", "rawset", "select", "tonumber", "tostring", "type"});
  // The null ones leave places for what each script has of its own.
  static constexpr luaL_Reg kPure[] = {{"collectgarbage", CollectGarbage},
                                       {"getmetatable", GetMetatable},
                                       {"load", LoadChunk},
                                       {"pcall", ProtectedCall},
                                       {"xpcall", ProtectedCallWithHandler},
                                       {"_G", nullptr},
                                       {}};
  static constexpr luaL_Reg kOthers[] = {
      {"print", Print}, {"warn", Warn}, {"arg", nullptr}, {"require", nullptr}, {}};
  luaL_setfuncs(L, kPure, 0);
  if (!IsPure(L)) luaL_setfuncs(L, kOthers, 0);
  lua_pushliteral(L, "__gc");
  lua_pushcclosure(L, SetMetatable, 1);
  lua_setfield(L, -2, "setmetatable");
}

void PushString(lua_State* L) {
  Open(L, luaopen_string);
  lua_pushnil(L);
  lua_setfield(L, -2, "dump");
}

void PushCoroutine(lua_State* L) {
  Open(L, luaopen_coroutine);
  GuardCoroutineLibrary(L);
}

void PushOs(lua_State* L) {
  Open(L, luaopen_os);
  KeepOnly(L, {"date", "difftime", "time"});
  SetFunction(L, "clock", CpuClock);
}

void PushDebug(lua_State* L) {
  lua_createtable(L, 0, 1);
  SetFunction(L, "traceback", Traceback);
}

// `path` is there for libraries that append to it. Nothing reads it.
void PushPackage(lua_State* L) {
  lua_createtable(L, 0, 3);
  lua_pushliteral(L, "");
  lua_setfield(L, -2, "path");
}

int NullToString(lua_State* L) {
  lua_pushliteral(L, "null");
  return 1;
}

void PushJson(lua_State* L) { PushJsonModule(L, Vm::Of(L).context().options.limits.value); }

// json.null is the only light userdata that a script ever sees.
void DefineNull(lua_State* L) {
  lua_pushlightuserdata(L, nullptr);
  lua_createtable(L, 0, 2);
  SetFunction(L, "__tostring", NullToString);
  lua_pushliteral(L, "null");
  lua_setfield(L, -2, "__metatable");
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
}

// The steps below make a script's copy of a library its own. The copy is at the top of the stack,
// and these are below it.
struct Copying {
  Instance& instance;
  int from;
  int globals;
  int loaded;
};

void PushCopy(lua_State* L, const Copying& copying, int part) {
  lua_rawgeti(L, copying.from, part);
  if (copying.instance.vm().exclusive()) return;
  luad_clonetable(L, -1);
  lua_replace(L, -2);
}

// Pops the metatable that strings have for this instance.
void SetStringMetatable(lua_State* L, Instance& instance) {
  lua_pushliteral(L, "");
  lua_pushvalue(L, -2);
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
  instance.anchors().Set(L, Anchors::kStringMetatable);
}

void OwnString(lua_State* L, const Copying& copying) {
  PushCopy(L, copying, kStringMetatable);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "__index");
  SetStringMetatable(L, copying.instance);
}

// The generator's state is the first upvalue of `random` and `randomseed`, and any bits will do for
// it.
void OwnMath(lua_State* L, const Copying& copying) {
  const int math = lua_gettop(L);
  auto* state = static_cast<uint64_t*>(lua_newuserdatauv(L, 4 * sizeof(uint64_t), 0));
  copying.instance.vm().context().FillRandom({state, 4});
  lua_getfield(L, math, "random");
  const lua_CFunction random = lua_tocfunction(L, -1);
  lua_copy(L, math + 1, -1);
  lua_pushcclosure(L, random, 1);
  lua_setfield(L, math, "random");
  lua_getfield(L, math, "randomseed");
  lua_pushcclosure(L, SeedRandom, 2);
  lua_setfield(L, math, "randomseed");
}

void PushRequireMaker(lua_State* L, int globals) {
  PushEmbedded(L, Embedded::kRequire);
  for (const lua_CFunction function : {FindModule, NewLock, HoldsLock}) {
    lua_pushcfunction(L, function);
  }
  lua_getfield(L, globals, "type");
  lua_getfield(L, globals, "error");
  lua_call(L, 5, 1);
}

void OwnPackage(lua_State* L, const Copying& copying) {
  const int package = lua_gettop(L);
  if (lua_rawgeti(L, copying.from, kMakeRequire) == LUA_TNIL) {
    lua_pop(L, 1);
    PushRequireMaker(L, copying.globals);
  }
  lua_pushvalue(L, copying.loaded);
  lua_newtable(L);
  lua_pushvalue(L, -2);
  lua_setfield(L, package, "loaded");
  lua_pushvalue(L, -1);
  lua_setfield(L, package, "preload");
  lua_call(L, 2, 1);
  lua_setfield(L, copying.globals, "require");
}

void OwnScript(lua_State* L, const Copying& copying) {
  const std::string& id = copying.instance.script().id();
  lua_pushlstring(L, id.data(), id.size());
  lua_setfield(L, -2, "id");
}

struct Library {
  const char* name;
  void (*push)(lua_State* L);
  void (*make_own)(lua_State* L, const Copying& copying) = nullptr;
  // It defines methods, which a value may need that came from elsewhere.
  bool always_open = false;
  // Another global that leads to it.
  const char* also_by = name;
};

constexpr std::array kLibraries = {
    Library{"string", PushString, OwnString, true, "getmetatable"},
    Library{"table", [](lua_State* L) { Open(L, luaopen_table); }},
    Library{"math", [](lua_State* L) { Open(L, luaopen_math); }, OwnMath},
    Library{"utf8", [](lua_State* L) { Open(L, luaopen_utf8); }},
    Library{"coroutine", PushCoroutine},
    Library{"json", PushJson},
    Library{"os", PushOs},
    Library{"io", PushIoModule},
    Library{"debug", PushDebug},
    Library{"package", PushPackage, OwnPackage},
    Library{"task", PushTaskModule, nullptr, false, "thread"},  // A worker's handle is a task.
    Library{"channel", PushChannelModule, nullptr, true},
    Library{"thread", PushThreadModule},
    Library{"log", PushLogModule},
    Library{"script", PushScriptModule, OwnScript},
    Library{"service", PushServiceModule},
    Library{"store", PushStoreModule},
    Library{"http", PushHttpModule},
};

// The pure ones are those before `os`.
std::span<const Library> LibrariesFor(lua_State* L) {
  constexpr size_t kPureCount = 6;
  static_assert(std::string_view(kLibraries[kPureCount].name) == "os");
  return std::span(kLibraries).first(IsPure(L) ? kPureCount : kLibraries.size());
}

// Pops a library into the tables that name it.
void Publish(lua_State* L, const char* name, int globals, int loaded) {
  if (lua_istable(L, loaded)) {
    lua_pushvalue(L, -1);
    lua_setfield(L, loaded, name);
  }
  lua_setfield(L, globals, name);
}

// The globals that a main chunk can get at.
class Reach {
 public:
  Reach(lua_State* L, int chunk) {
    if (chunk != 0) count_ = luad_globalnames(L, chunk, names_.data(), kMostNames);
    // These lead to all the others.
    for (const std::string_view name : {"_G", "load", "package", "require"}) {
      if (Names(name)) count_ = -1;
    }
  }

  [[nodiscard]] bool all() const { return count_ < 0; }
  [[nodiscard]] std::span<const char* const> names() const {
    return std::span(names_).first(std::max(count_, 0));
  }
  [[nodiscard]] bool Has(const Library& library) const {
    return all() || Names(library.name) || Names(library.also_by);
  }

 private:
  static constexpr int kMostNames = 32;

  [[nodiscard]] bool Names(std::string_view name) const {
    return std::ranges::find(names(), name) != names().end();
  }

  std::array<const char*, kMostNames> names_ = {};
  int count_ = -1;
};

// The libraries in it are still the template's.
void PushSomeGlobals(lua_State* L, int from, const Reach& reach) {
  lua_createtable(L, 0, static_cast<int>(reach.names().size()));
  lua_rawgeti(L, from, kGlobals);
  for (const char* name : reach.names()) {
    lua_getfield(L, -1, name);
    lua_setfield(L, -3, name);
  }
  lua_pop(L, 1);
}

}  // namespace

void OpenEnvironment(lua_State* L) {
  const bool exclusive = Vm::Of(L).exclusive();
  DefineNull(L);
  DefineResources(L);
  OpenShapes(L, [](lua_State* state) {
    Instance::Current(state).anchors().PushTable(state);
    return 1;
  });
  lua_createtable(L, kFirstLibrary + kLibraries.size(), 0);
  const int parts = lua_gettop(L);
  PushBase(L);
  const int globals = lua_gettop(L);
  // Lua looks here for the names of functions in its error messages.
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  const int loaded = lua_gettop(L);
  lua_pushvalue(L, globals);
  lua_setfield(L, loaded, "_G");

  int part = kFirstLibrary;
  for (const Library& library : LibrariesFor(L)) {
    if (library.always_open || !exclusive) {
      library.push(L);
      lua_pushvalue(L, -1);
      lua_rawseti(L, parts, part);
      Publish(L, library.name, globals, loaded);
    }
    ++part;
  }
  if (!exclusive && !IsPure(L)) {
    PushRequireMaker(L, globals);
    lua_rawseti(L, parts, kMakeRequire);
  }
  // The whole base library is in the VM's own globals, and every new chunk starts out with those.
  // A library that is opened later needs some of it.
  exclusive ? lua_pushvalue(L, globals) : lua_pushboolean(L, false);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  lua_rawseti(L, parts, kLoaded);
  lua_rawseti(L, parts, kGlobals);
  lua_pushliteral(L, "");
  lua_getmetatable(L, -1);
  lua_rawseti(L, parts, kStringMetatable);
  lua_pop(L, 1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &kTemplateKey);
}

void PushNewEnvironment(lua_State* L, int chunk) {
  const Reach reach(L, chunk);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &kTemplateKey);
  const int from = lua_gettop(L);
  const Copying copying = {
      .instance = Instance::Current(L), .from = from, .globals = from + 1, .loaded = from + 2};
  const bool exclusive = copying.instance.vm().exclusive();
  if (reach.all() || exclusive) {
    PushCopy(L, copying, kGlobals);
    IsPure(L) ? lua_pushnil(L) : PushCopy(L, copying, kLoaded);
    lua_pushvalue(L, copying.globals);
    Publish(L, "_G", copying.globals, copying.loaded);
  } else {
    PushSomeGlobals(L, from, reach);
    lua_pushnil(L);
  }
  if (copying.instance.place() == Place::kWorker) {
    lua_pushnil(L);
    lua_setfield(L, copying.globals, "arg");
  }

  // A script that cannot change the template's may share it.
  lua_rawgeti(L, from, kStringMetatable);
  SetStringMetatable(L, copying.instance);
  int part = kFirstLibrary - 1;
  for (const Library& library : LibrariesFor(L)) {
    ++part;
    if (!reach.Has(library)) continue;
    exclusive && !library.always_open ? library.push(L) : PushCopy(L, copying, part);
    if (library.make_own != nullptr) library.make_own(L, copying);
    Publish(L, library.name, copying.globals, copying.loaded);
  }
  lua_pushvalue(L, copying.globals);
  copying.instance.anchors().Set(L, Anchors::kGlobals);
  lua_copy(L, copying.globals, from);
  lua_settop(L, from);
}

// A worker finds the script's modules by itself.
void PushInheritance(lua_State* L) { lua_pushnil(L); }

void Inherit(lua_State* L) { lua_pop(L, 1); }

}  // namespace luad
