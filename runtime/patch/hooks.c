/* The functions of hooks.h. They are compiled with Lua because they use its private headers. */

#define LUA_CORE

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "lprefix.h"
#include "lua.h"

#include "ldebug.h"
#include "ldo.h"
#include "lgc.h"
#include "lopcodes.h"
#include "lstate.h"
#include "lstring.h"
#include "ltable.h"

struct luad_Control luad_uncontrolled;
unsigned long long luad_hashkey;

__attribute__((constructor)) static void choose_hash_key(void) {
  if (getentropy(&luad_hashkey, sizeof luad_hashkey) != 0) abort();
  luad_hashkey |= 1;
}

static void one_shot_hook(lua_State* L, lua_Debug* event) {
  (void)event;
  if (!luad_cleardead(L) && luad_control(L)->patience-- > 0) return;
  L->hookmask = 0;
  luad_poll(L);
}

static void trap_hook(lua_State* L, lua_Debug* event) {
  luad_control(L)->pending = luad_control(L)->trapped = 1;
  luad_control(L)->patience = 0;
  one_shot_hook(L, event);
}

/* lua_sethook would trap every frame, which in a deep recursion takes longer than a slice. */
__attribute__((no_sanitize("thread"))) static void set_hook(lua_State* L, lua_Hook hook,
                                                            int count) {
  L->hook = hook;
  L->basehookcount = L->hookcount = count;
  L->hookmask = LUA_MASKCOUNT;
  CallInfo* frame = L->ci;
  while (frame != NULL && !isLua(frame)) frame = frame->previous;
  if (frame != NULL) frame->u.l.trap = 1;
}

__attribute__((no_sanitize("thread"))) void luad_interrupt(struct luad_Control* control) {
  control->pending = 1;
  control->patience = 0;
  set_hook(control->running, one_shot_hook, 1);
}

__attribute__((no_sanitize("thread"))) void luad_tick(struct luad_Control* control) {
  const int patience = control->pending ? 0 : 32;
  luad_interrupt(control);
  control->patience = patience;
}

void luad_trap(lua_State* L, int instructions) { set_hook(L, trap_hook, instructions); }

void luad_raise(lua_State* L, const char* message) {
  /* Hooks are off inside a hook, and would stay off in the __close handlers that run next. */
  L->allowhook = 1;
  L->errfunc = 0;
  /* Lua keeps spare slots above every frame for an error's value. */
  setsvalue2s(L, L->top.p, luaS_new(L, message));
  L->top.p++;
  luaD_throw(L, LUA_ERRRUN);
}

int luad_yield(lua_State* L, lua_KFunction continuation) {
  CallInfo* frame = L->ci;
  const CallInfo* caller = frame->previous;
  /* Only the interpreter may stand between this call and lua_resume, and only at a plain call. */
  if (L->nCcalls != 1 || !isLua(caller) || GET_OPCODE(caller->u.l.savedpc[-1]) != OP_CALL) {
    return lua_yieldk(L, 0, 0, continuation);
  }
  L->status = LUA_YIELD;
  frame->u2.nyield = 0;
  frame->u.c.k = continuation;
  frame->u.c.ctx = 0;
  return -1;
}

void luad_beginparse(lua_State* L, struct luad_Parse* parse) {
  if (luad_control(L)->poll == NULL) return;
  parse->link = &luad_control(L)->parses;
  parse->next = *parse->link;
  if (parse->next != NULL) parse->next->link = &parse->next;
  *parse->link = parse;
}

void luad_endparse(struct luad_Parse* parse) {
  if (parse->link != NULL) *parse->link = parse->next;
  if (parse->next != NULL) parse->next->link = parse->link;
}

static long long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

long long luad_beginstep(lua_State* L) { return luad_control(L)->times_steps ? now_ns() : 0; }

void luad_endstep(lua_State* L, long long began) {
  struct luad_Control* control = luad_control(L);
  if (control->times_steps) control->collecting_ns += now_ns() - began;
  if (control->poll != NULL && G(L)->gcstate == GCSpause) control->cycles++;
}

size_t luad_collect(lua_State* L, size_t bytes) {
  luad_control(L)->pending = 0;
  luaE_setdebt(G(L), (l_mem)bytes);
  luaC_step(L);
  return luad_takedebt(L, 1);
}

size_t luad_takedebt(lua_State* L, size_t least) {
  const l_mem debt = G(L)->GCdebt;
  if (debt < (l_mem)least) return 0;
  luaE_setdebt(G(L), 0);
  return (size_t)debt;
}

void luad_clonetable(lua_State* L, int index) {
  const Table* from = lua_topointer(L, index);
  const unsigned array_size = luaH_realasize(from);
  lua_createtable(L, (int)array_size, allocsizenode(from));
  Table* to = hvalue(s2v(L->top.p - 1));
  if (array_size > 0) memcpy(to->array, from->array, array_size * sizeof(TValue));
  if (!isdummy(from)) {
    /* Nodes link to each other by offsets, so a copy of them is a valid hash part. */
    memcpy(to->node, from->node, sizenode(from) * sizeof(Node));
    to->lastfree = to->node + (from->lastfree - from->node);
  }
  invalidateTMcache(to);
  /* lua_createtable ends with a collector step, which may have visited the empty table. */
  if (isblack(to)) luaC_barrierback_(L, obj2gco(to));
}
