/* What the hunks of lua.patch share, and the host has no use for. lprefix.h includes this. */

#include <stddef.h>
#include <stdint.h>

struct lua_State;

/* A longer string is not a numeral. The exact digits of any float take less than 1,100. */
#define LUAD_MAXNUMERAL 65536

/* Both halves of the product, so that each bit depends on all of the factors'. */
static inline uint64_t luad_fold(uint64_t a, uint64_t b) {
  const __uint128_t product = (__uint128_t)a * b;
  return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

uint64_t luad_hashbytes(const char* bytes, size_t size, unsigned int seed);

/* For a count hook: clears the registers that the function no longer uses, or gives 0. */
int luad_cleardead(struct lua_State* L);

/* `next`, and the function that `ipairs` gives. */
int luad_next(struct lua_State* L);
int luad_ipairsnext(struct lua_State* L);

/* See disguise.inc. */
uint64_t luad_disguise(uint64_t bits);
const void* luad_shownpointer(struct lua_State* L, int index);
