/* Marks through chains of weak keys in linear time. lua.patch includes this in lgc.c.
 *
 * Lua passes over all tables with weak keys until a pass marks nothing, in the atomic step. A chain
 * in the wrong order needs a pass for each link. This notes which entries wait for which key, and
 * marks their values when it meets the key. Whatever it misses, Lua's next pass finds. */

#include <stdlib.h>

typedef struct Waiter {
  Node *entry; /* Its key and its value were both unmarked. */
  size_t next; /* In its list. Positions count from 1. */
  size_t head; /* Of the list that has this position, which is not the waiter's own. */
} Waiter;

/* It is smaller than twice the tables that it describes, and is gone before any script runs. */
typedef struct Waiters {
  Waiter *all;
  size_t count;
  size_t capacity;
} Waiters;

static size_t *waitersfor(const Waiters *waiters, const GCObject *key) {
  return &waiters->all[luad_fold((uintptr_t)key, luad_hashkey) & (waiters->capacity - 1)].head;
}

static void linkwaiter(Waiters *waiters, size_t i) {
  size_t *head = waitersfor(waiters, gckey(waiters->all[i].entry));
  waiters->all[i].next = *head;
  *head = i + 1;
}

static void addwaiter(Waiters *waiters, Node *entry) {
  if (waiters->count == waiters->capacity) {
    const size_t capacity = waiters->capacity == 0 ? 256 : 2 * waiters->capacity;
    Waiter *all = realloc(waiters->all, capacity * sizeof(Waiter));
    if (all == NULL) return;
    waiters->all = all;
    waiters->capacity = capacity;
    for (size_t i = 0; i < capacity; i++) all[i].head = 0;
    for (size_t i = 0; i < waiters->count; i++) linkwaiter(waiters, i);
  }
  waiters->all[waiters->count].entry = entry;
  linkwaiter(waiters, waiters->count++);
}

static void addwaiters(global_State *g, Waiters *waiters, Table *table) {
  for (Node *entry = gnode(table, 0); entry < gnodelast(table); entry++) {
    if (!valiswhite(gval(entry))) continue;
    if (iscleared(g, gckeyN(entry))) {
      addwaiter(waiters, entry);
    } else {
      reallymarkobject(g, gcvalue(gval(entry)));
    }
  }
}

static void followweakkeys(global_State *g) {
  Waiters waiters = {NULL, 0, 0};
  const GCObject *noted = NULL; /* Marking puts more tables in front of this one. */
  for (;;) {
    for (GCObject *table = g->ephemeron; table != noted; table = gco2t(table)->gclist) {
      addwaiters(g, &waiters, gco2t(table));
    }
    noted = g->ephemeron;
    const GCObject *key = g->gray;
    if (key == NULL) break;
    propagatemark(g);
    size_t position = waiters.count > 0 ? *waitersfor(&waiters, key) : 0;
    for (; position != 0; position = waiters.all[position - 1].next) {
      Node *entry = waiters.all[position - 1].entry;
      if (gckey(entry) == key) markvalue(g, gval(entry));
    }
  }
  free(waiters.all);
}
