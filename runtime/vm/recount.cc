// The walk follows the references that lgc.c marks, and gives each block the size that it is freed
// with.

#include "runtime/vm/recount.h"

#include <algorithm>
#include <cstring>
#include <deque>

extern "C" {
#include "ldo.h"
#include "lfunc.h"
#include "lgc.h"
#include "lparser.h"
#include "lstate.h"
#include "lstring.h"
#include "ltable.h"
}

namespace luad {
namespace {

// lauxlib.c keeps a large luaL_Buffer in a block that such a userdata points to.
constexpr const char* kBoxMetatable = "_UBOX*";
struct Box {
  void* block;
  size_t size;
};

class Walk final : public Recount {
 public:
  Walk(lua_State* L, Heap& heap, Heap::Owner& from, Heap::Owner& to)
      : L_(L), heap_(heap), from_(from), to_(to) {
    path_.push_back({gcvalue(s2v(L->top.p - 1))});
    luaL_getmetatable(L, kBoxMetatable);
    box_metatable_ = lua_topointer(L, -1);
    lua_pop(L, 2);
    lua_newtable(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, this);
    // Those of other scripts have owners that keep them.
    for (const luad_Parse* parse = luad_control(L)->parses; parse != nullptr; parse = parse->next) {
      ClaimArray(parse->buffer->buffer, parse->buffer->buffsize);
      ClaimArray(parse->lists->actvar.arr, parse->lists->actvar.size);
      ClaimArray(parse->lists->gt.arr, parse->lists->gt.size);
      ClaimArray(parse->lists->label.arr, parse->lists->label.size);
    }
  }

  ~Walk() override {
    lua_pushnil(L_);
    lua_rawsetp(L_, LUA_REGISTRYINDEX, this);
  }

  bool Continue(Instant end) override {
    constexpr int kStepsPerClockReading = 1024;
    for (int steps = 1; !path_.empty(); ++steps) {
      if (steps % kStepsPerClockReading == 0 && Now() >= end) return false;
      Place& place = path_.back();
      if (!VisitChild(place.object, place.next_child++)) path_.pop_back();
    }
    return true;
  }

  [[nodiscard]] bool Reached(const Resource& resource) const override {
    return Heap::OwnerOf(reinterpret_cast<const char*>(&resource) - udatamemoffset(0)) == &to_;
  }

  [[nodiscard]] bool met_weak_table() const override { return met_weak_table_; }

 private:
  struct Place {
    GCObject* object;
    size_t next_child = 0;
  };

  // False for a block that has been seen, or is the VM's or another script's.
  bool Claim(const void* block, size_t size) { return heap_.Move(block, size, from_, to_); }

  template <typename T>
  void ClaimArray(const T* items, size_t count) {
    if (count > 0) Claim(items, count * sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  }

  template <typename T>
  void Visit(T* object) {
    auto* header = reinterpret_cast<GCObject*>(object);
    if (header != nullptr && ClaimObject(header) && novariant(header->tt) != LUA_TSTRING) {
      path_.push_back({header});
    }
  }

  void VisitValue(const TValue* value) {
    if (iscollectable(value)) Visit(gcvalue(value));
  }

  bool ClaimObject(GCObject* object) {
    switch (object->tt) {
      case LUA_VSHRSTR:
      case LUA_VLNGSTR:
        return Claim(object, sizelstring(tsslen(gco2ts(object))));
      case LUA_VTABLE:
        return ClaimTable(gco2t(object));
      case LUA_VLCL:
        return Claim(object, sizeLclosure(gco2lcl(object)->nupvalues));
      case LUA_VCCL:
        return Claim(object, sizeCclosure(gco2ccl(object)->nupvalues));
      case LUA_VUPVAL:
        return Claim(object, sizeof(UpVal));
      case LUA_VUSERDATA:
        return ClaimUserdata(gco2u(object));
      case LUA_VTHREAD:
        return ClaimThread(gco2th(object));
      default:
        return ClaimPrototype(gco2p(object));
    }
  }

  bool ClaimTable(Table* table) {
    if (!Claim(table, sizeof(Table))) return false;
    ClaimArray(table->array, luaH_realasize(table));
    ClaimArray(table->node, allocsizenode(table));
    return true;
  }

  bool ClaimUserdata(Udata* userdata) {
    if (!Claim(userdata, sizeudata(userdata->nuvalue, userdata->len))) return false;
    if (userdata->metatable != nullptr && userdata->metatable == box_metatable_) {
      Box box = {};
      std::memcpy(&box, getudatamem(userdata), sizeof box);
      ClaimArray(static_cast<char*>(box.block), box.size);
    }
    return true;
  }

  bool ClaimThread(lua_State* thread) {
    if (!Claim(lua_getextraspace(thread), LUA_EXTRASPACE + sizeof(lua_State))) return false;
    // What a deep recursion has left is garbage too.
    luaD_shrinkstack(thread);
    while (thread->ci->next != nullptr && thread->ci->next->next != nullptr) luaE_shrinkCI(thread);
    ClaimArray(thread->stack.p, stacksize(thread) + EXTRA_STACK);
    for (CallInfo* frame = thread->base_ci.next; frame != nullptr; frame = frame->next) {
      Claim(frame, sizeof(CallInfo));
    }
    for (UpVal* open = thread->openupval; open != nullptr; open = open->u.open.next) {
      Claim(open, sizeof(UpVal));
    }
    return true;
  }

  bool ClaimPrototype(Proto* prototype) {
    if (!Claim(prototype, sizeof(Proto))) return false;
    ClaimArray(prototype->code, prototype->sizecode);
    ClaimArray(prototype->p, prototype->sizep);
    ClaimArray(prototype->k, prototype->sizek);
    ClaimArray(prototype->lineinfo, prototype->sizelineinfo);
    ClaimArray(prototype->abslineinfo, prototype->sizeabslineinfo);
    ClaimArray(prototype->locvars, prototype->sizelocvars);
    ClaimArray(prototype->upvalues, prototype->sizeupvalues);
    return true;
  }

  // Visits the references of an object at one position. False, with nothing visited, past the last.
  bool VisitChild(GCObject* object, size_t i) {
    const auto within = [i](int count) { return i < static_cast<size_t>(count); };
    switch (object->tt) {
      case LUA_VTABLE:
        return VisitEntry(gco2t(object), i);
      case LUA_VLCL: {
        LClosure* closure = gco2lcl(object);
        if (within(closure->nupvalues)) Visit(closure->upvals[i]);
        if (i == 0) Visit(closure->p);
        return i == 0 || within(closure->nupvalues);
      }
      case LUA_VCCL:
        if (!within(gco2ccl(object)->nupvalues)) return false;
        VisitValue(&gco2ccl(object)->upvalue[i]);
        return true;
      case LUA_VUPVAL:
        if (i == 0) VisitValue(gco2upv(object)->v.p);
        return i == 0;
      case LUA_VUSERDATA:
        // Its metatable is the VM's.
        if (!within(gco2u(object)->nuvalue)) return false;
        VisitValue(&gco2u(object)->uv[i].uv);
        return true;
      case LUA_VTHREAD: {
        const lua_State* thread = gco2th(object);
        if (thread->stack.p + i >= thread->top.p) return false;
        VisitValue(s2v(thread->stack.p + i));
        return true;
      }
      default: {
        const Proto* f = gco2p(object);
        if (i == 0) Visit(f->source);
        if (within(f->sizek)) VisitValue(&f->k[i]);
        if (within(f->sizep)) Visit(f->p[i]);
        if (within(f->sizeupvalues)) Visit(f->upvalues[i].name);
        if (within(f->sizelocvars)) Visit(f->locvars[i].varname);
        return i == 0 || within(std::max({f->sizek, f->sizep, f->sizeupvalues, f->sizelocvars}));
      }
    }
  }

  bool VisitEntry(Table* table, size_t i) {
    const size_t items = luaH_realasize(table);
    if (i >= items + sizenode(table)) return false;
    if (i == 0) Visit(table->metatable);
    const bool weak = gfasttm(G(L_), table->metatable, TM_MODE) != nullptr;
    const auto visit = [&](const TValue* value) {
      const size_t depth = path_.size();
      VisitValue(value);
      if (!weak || !iscollectable(value) || ttisstring(value)) return;
      met_weak_table_ = true;
      if (path_.size() > depth) Pin(value);
    };
    if (i < items) {
      visit(&table->array[i]);
    } else if (Node* node = gnode(table, i - items); !isempty(gval(node))) {
      TValue key;
      getnodekey(L_, &key, node);
      visit(&key);
      visit(gval(node));
    }
    return true;
  }

  // Between two slices, the collector could free what only a weak table leads to.
  void Pin(const TValue* value) {
    lua_rawgetp(L_, LUA_REGISTRYINDEX, this);
    setobj2s(L_, L_->top.p, value);
    ++L_->top.p;
    lua_rawseti(L_, -2, ++pinned_);
    lua_pop(L_, 1);
  }

  lua_State* const L_;
  Heap& heap_;
  Heap::Owner& from_;
  Heap::Owner& to_;
  const void* box_metatable_;
  std::deque<Place> path_;
  lua_Integer pinned_ = 0;
  bool met_weak_table_ = false;
};

}  // namespace

std::unique_ptr<Recount> Recount::Start(lua_State* scheduler, Heap& heap, Heap::Owner& from,
                                        Heap::Owner& to) {
  return std::make_unique<Walk>(scheduler, heap, from, to);
}

}  // namespace luad
