/* What a script is shown in place of an address. lua.patch includes this in lapi.c.
 *
 * A real address would tell it where the daemon's code and heap are, and how much the other scripts
 * of its VM have allocated. This is a keyed permutation, so objects still differ in their names. */

#include <stdlib.h>
#include <sys/random.h>

static uint64_t disguise_keys[8];

__attribute__((constructor)) static void choose_disguise_keys(void) {
  if (getentropy(disguise_keys, sizeof disguise_keys) != 0) abort();
}

/* A Feistel network. */
uint64_t luad_disguise(uint64_t bits) {
  for (size_t round = 0; round < sizeof disguise_keys / sizeof *disguise_keys; round++) {
    const uint64_t mixed = luad_fold((uint32_t)bits ^ disguise_keys[round], 0x9E3779B97F4A7C15u);
    bits = (bits << 32) | (uint32_t)((bits >> 32) ^ mixed);
  }
  return bits;
}

const void *luad_shownpointer(lua_State *L, int index) {
  const TValue *value = index2value(L, index);
  uint64_t bits = (uintptr_t)lua_topointer(L, index);
  if (bits == 0) return NULL;
  /* Scripts share a short string, so one that kept its address would be known to be another's. */
  if (ttisshrstring(value)) bits = luad_hashbytes(getstr(tsvalue(value)), tsslen(tsvalue(value)), 0);
  return (const void *)(uintptr_t)luad_disguise(bits);
}
