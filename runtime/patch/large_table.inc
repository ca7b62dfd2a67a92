/* How a large table grows. lua.patch includes this in ltable.c, whose private functions it uses.
 *
 * Lua's own rehash is one step: a tenth of a second for millions of keys, and quadratic for keys
 * that collide. This one builds the new parts beside the table, which stays as it is until they
 * are complete. So it can poll, and it compares no keys. */

#include <string.h>

/* The entries between two polls. */
#define LUAD_STRIDE 1024u

typedef struct Resize {
  Table *table;
  Table parts; /* No collector knows of it. What it refers to, `table` keeps alive. */
  unsigned int array_size;
  unsigned int hash_size;
  int may_poll;
} Resize;

static unsigned int luad_min(unsigned int a, unsigned int b) { return a < b ? a : b; }

static void pollresize(lua_State *L, const Resize *r) {
  if (r->may_poll) luad_poll(L);
}

static void newnodes(lua_State *L, Resize *r) {
  Table *parts = &r->parts;
  if (r->hash_size == 0) return;
  const int log_size = luaO_ceillog2(r->hash_size);
  if (log_size > MAXHBITS || (1u << log_size) > MAXHSIZE) luaG_runerror(L, "table overflow");
  parts->node = luaM_newvector(L, twoto(log_size), Node);
  parts->lsizenode = cast_byte(log_size);
  parts->lastfree = gnode(parts, sizenode(parts));
  for (Node *node = parts->node; node < parts->lastfree; node++) {
    gnext(node) = 0;
    setnilkey(node);
    setempty(gval(node));
    pollresize(L, r);
  }
}

static void newarray(lua_State *L, Resize *r) {
  const Table *table = r->table;
  const unsigned int size = r->array_size;
  const unsigned int kept = luad_min(size, table->alimit);
  TValue *array = size == table->alimit ? table->array : luaM_newvector(L, size, TValue);
  r->parts.array = array;
  r->parts.alimit = size;
  if (array == table->array) return;
  for (unsigned int i = 0; i < kept; i += LUAD_STRIDE) {
    memcpy(array + i, table->array + i, luad_min(LUAD_STRIDE, kept - i) * sizeof(TValue));
    pollresize(L, r);
  }
  for (unsigned int i = kept; i < size; i++) {
    setempty(&array[i]);
    if (i % LUAD_STRIDE == 0) pollresize(L, r);
  }
}

/* The first pass gives each main position to the first key that wants it. The second chains the
 * other keys to those, so no node ever has to move. */
l_sinline void place(lua_State *L, Table *parts, const TValue *key, const TValue *value, int pass) {
  if (ttisinteger(key) && l_castS2U(ivalue(key)) - 1u < parts->alimit) {
    if (pass == 0) setobj(L, &parts->array[ivalue(key) - 1], value);
    return;
  }
  Node *const first = mainpositionTV(parts, key);
  Node *node = first;
  if (pass == 0) {
    if (!keyisnil(first)) return;
  } else {
    if (iscollectable(key) ? gckeyN(first) == gcvalue(key) : equalkey(key, first, 0)) return;
    node = getfreepos(parts);
    if (gnext(first) != 0) gnext(node) = cast_int(first + gnext(first) - node);
    gnext(first) = cast_int(node - first);
  }
  setnodekey(L, node, key);
  setobj(L, gval(node), value);
}

static void fillparts(lua_State *L, void *resize) {
  Resize *r = resize;
  const Table *table = r->table;
  TValue key;
  newnodes(L, r);
  newarray(L, r);
  for (int pass = 0; pass < 2; pass++) {
    for (unsigned int i = r->array_size; i < table->alimit; i++) {
      setivalue(&key, (lua_Integer)i + 1);
      if (!isempty(&table->array[i])) place(L, &r->parts, &key, &table->array[i], pass);
      pollresize(L, r);
    }
    for (const Node *node = table->node; node < gnode(table, sizenode(table)); node++) {
      if (!isempty(gval(node))) {
        getnodekey(L, &key, node);
        place(L, &r->parts, &key, gval(node), pass);
      }
      pollresize(L, r);
    }
  }
}

static void resizelarge(lua_State *L, Table *table, unsigned int array_size,
                        unsigned int hash_size, int may_poll) {
  Resize r = {table, .array_size = array_size, .hash_size = hash_size, .may_poll = may_poll};
  setlimittosize(table);
  setnodevector(L, &r.parts, 0);
  const int status = luaD_rawrunprotected(L, fillparts, &r);
  if (status == LUA_OK) {
    /* A count of the script's data that ran during a poll could not find them. */
    luad_holds(L, r.parts.node, allocsizenode(&r.parts) * sizeof(Node));
    luad_holds(L, r.parts.array, r.parts.alimit * sizeof(TValue));
    const Table old = *table;
    exchangehashpart(table, &r.parts);
    table->array = r.parts.array;
    table->alimit = r.parts.alimit;
    r.parts.array = old.array;
    r.parts.alimit = old.alimit;
  }
  freehash(L, &r.parts);
  if (r.parts.array != table->array) luaM_freearray(L, r.parts.array, r.parts.alimit);
  if (status != LUA_OK) luaD_throw(L, status);
}

/* `rehash`, with polls. */
static void rehashlarge(lua_State *L, Table *table, const TValue *new_key) {
  unsigned int by_power[MAXABITS + 1] = {0};
  unsigned int positions = 0; /* The keys that an array could have. */
  const unsigned int array_size = setlimittosize(table);
  for (unsigned int i = 0; i < array_size;) {
    const int power = luaO_ceillog2(i + 1);
    const unsigned int end = luad_min(array_size, luad_min(1u << power, i + LUAD_STRIDE));
    unsigned int used = 0;
    for (; i < end; i++) used += !isempty(&table->array[i]);
    by_power[power] += used;
    positions += used;
    luad_poll(L);
  }
  unsigned int keys = positions + 1;
  for (const Node *node = table->node; node < gnode(table, sizenode(table)); node++) {
    if (!isempty(gval(node))) {
      if (keyisinteger(node)) positions += countint(keyival(node), by_power);
      keys++;
    }
    luad_poll(L);
  }
  if (ttisinteger(new_key)) positions += countint(ivalue(new_key), by_power);
  const unsigned int new_array_size = computesizes(by_power, &positions);
  resizelarge(L, table, new_array_size, keys - positions, /*may_poll=*/1);
}

static int hasfreenode(Table *table) {
  if (isdummy(table)) return 0;
  while (table->lastfree > table->node && !keyisnil(table->lastfree - 1)) table->lastfree--;
  return table->lastfree > table->node;
}

int luad_growandset(lua_State *L, Table *table, const TValue *new_key, const TValue *new_value) {
  if (hasfreenode(table) || ttisnil(new_key) || ttisnil(new_value)) return 0;
  /* During a poll the collector could take entries from a weak table that its new parts have. */
  if (gfasttm(G(L), table->metatable, TM_MODE) != NULL) return 0;
  /* Copies, since a poll may move the stack. */
  TValue key = *new_key;
  TValue value = *new_value;
  lua_Integer whole;
  if (ttisfloat(&key) && luai_numisnan(fltvalue(&key))) return 0;
  if (luaV_tointegerns(&key, &whole, F2Ieq)) setivalue(&key, whole);
  if (!isdummy(table) && isempty(gval(mainpositionTV(table, &key)))) return 0;

  sethvalue2s(L, L->top.p, table); /* One of the spare slots above every frame. */
  L->top.p++;
  rehashlarge(L, table, &key);
  luaH_set(L, table, &key, &value);
  L->top.p--;
  invalidateTMcache(table);
  luaC_barrierback(L, obj2gco(table), &value);
  return 1;
}
