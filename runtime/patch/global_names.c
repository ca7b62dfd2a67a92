/* Finds out which globals a function can reach. See luad_globalnames in hooks.h. */

#define LUA_CORE

#include "lprefix.h"
#include "lua.h"

#include "lobject.h"
#include "lopcodes.h"
#include "lstate.h"

typedef struct Search {
  const char** names;
  int count;
  int room;
  int instructions_left;
} Search;

static int add_name(Search* search, const TValue* constant) {
  /* Short strings with the same bytes are one object. */
  const char* name = getstr(tsvalue(constant));
  for (int i = 0; i < search->count; i++) {
    if (search->names[i] == name) return 1;
  }
  if (search->count == search->room) return 0;
  search->names[search->count++] = name;
  return 1;
}

/* Whether all that `f` and its inner functions do with the upvalue is index it by constants. */
static int add_names(Search* search, const Proto* f, int upvalue) {
  if ((search->instructions_left -= f->sizecode) < 0) return 0;
  for (const Instruction* i = f->code; i < f->code + f->sizecode; i++) {
    switch (GET_OPCODE(*i)) {
      case OP_GETTABUP:
        if (GETARG_B(*i) == upvalue && !add_name(search, &f->k[GETARG_C(*i)])) return 0;
        break;
      case OP_GETUPVAL:
      case OP_SETUPVAL:
        if (GETARG_B(*i) == upvalue) return 0;
        break;
      default:
        break;
    }
  }
  for (int p = 0; p < f->sizep; p++) {
    const Proto* inner = f->p[p];
    if (--search->instructions_left < 0) return 0;
    for (int u = 0; u < inner->sizeupvalues; u++) {
      const Upvaldesc* from = &inner->upvalues[u];
      if (!from->instack && from->idx == upvalue && !add_names(search, inner, u)) return 0;
    }
  }
  return 1;
}

int luad_globalnames(lua_State* L, int index, const char** names, int room) {
  /* A longer search could not be interrupted, and would save nothing worth having. */
  Search search = {.names = names, .room = room, .instructions_left = 8192};
  const LClosure* function = lua_topointer(L, index);
  return add_names(&search, function->p, 0) ? search.count : -1;
}
