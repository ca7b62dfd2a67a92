/* The interpreter's commonest cases, without a call. speed.patch includes this in lvm.c. Each has
 * the effect of the general code that follows it there, which takes whatever it leaves. */

/* luaH_getshortstr. */
l_sinline const TValue *getfield(Table *t, TString *key) {
  for (Node *n = gnode(t, lmod(key->hash, sizenode(t)));; n += gnext(n)) {
    if (l_likely(keyisshrstr(n) && keystrval(n) == key)) return gval(n);
    if (gnext(n) == 0) return &luad_absentkey;
  }
}
#define luaH_getshortstr getfield

#define getmethod(t, key) ((key)->tt == LUA_VSHRSTR ? getfield(t, key) : luaH_getstr(t, key))

/* Finds a method that `object` lacks in the table that is its `__index`. */
l_sinline int inherited(lua_State *L, const TValue *object, TString *key, const TValue **slot) {
  Table *meta = ttistable(object)          ? hvalue(object)->metatable
                : ttisfulluserdata(object) ? uvalue(object)->metatable
                                           : G(L)->mt[ttype(object)];
  if (meta == NULL || key->tt != LUA_VSHRSTR) return 0;
  const TValue *methods = getfield(meta, G(L)->tmname[TM_INDEX]);
  if (!ttistable(methods)) return 0;
  const TValue *found = getfield(hvalue(methods), key);
  if (isempty(found)) return 0;
  *slot = found;
  return 1;
}

/* Sets `t[key] = value`, where `slot` is what the key has found: nothing, or an empty place. That
 * is how arrays are filled and records are built. */
l_sinline int setnew(lua_State *L, const TValue *t, const TValue *key, const TValue *slot,
                     const TValue *value) {
  if (slot == NULL || hvalue(t)->metatable != NULL) return 0;
  Table *table = hvalue(t);
  if (isabstkey(slot)) {
    if (!ttisshrstring(key) || ttisnil(value) || isdummy(table)) return 0;
    Node *node = gnode(table, lmod(tsvalue(key)->hash, sizenode(table)));
    if (!isempty(gval(node))) return 0;
    setnodekey(L, node, key);
    luaC_barrierback(L, obj2gco(table), key);
    slot = gval(node);
  }
  invalidateTMcache(table);
  luaV_finishfastset(L, t, slot, value);
  return 1;
}

/* luaD_precall for a Lua function that needs no memory. */
l_sinline CallInfo *enter(lua_State *L, CallInfo *caller, StkId function, const Proto *p,
                          int results) {
  CallInfo *frame = caller->next;
  if (l_unlikely(frame == NULL || L->stack_last.p - L->top.p <= p->maxstacksize ||
                 L->top.p - function <= p->numparams)) {
    return NULL;
  }
  frame->func.p = function;
  frame->nresults = results;
  frame->callstatus = 0;
  frame->top.p = function + 1 + p->maxstacksize;
  frame->u.l.savedpc = p->code;
  return L->ci = frame;
}

/* One round of `for` over `ipairs` or `next`, with the loop's state at `ra`. Can raise. */
l_sinline int iterate(lua_State *L, StkId ra, int variables) {
  if (!ttislcf(s2v(ra)) || !ttistable(s2v(ra + 1)) || variables > 2) return 0;
  Table *table = hvalue(s2v(ra + 1));
  if (fvalue(s2v(ra)) == luad_next) {
    setobjs2s(L, ra + 4, ra + 2);
    if (!luaH_next(L, table, ra + 4)) setnilvalue(s2v(ra + 4));
    return 1;
  }
  if (fvalue(s2v(ra)) != luad_ipairsnext || !ttisinteger(s2v(ra + 2))) return 0;
  const lua_Unsigned done = l_castS2U(ivalue(s2v(ra + 2)));
  if (done >= table->alimit || isempty(&table->array[done])) return 0;
  setivalue(s2v(ra + 4), l_castU2S(done + 1));
  setobj2s(L, ra + 5, &table->array[done]);
  return 1;
}
