// Included before every file that clang-tidy reads. Lua's headers do not say that these never
// return, and the analyzer would report what could happen if they did.

#pragma clang system_header

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;
__attribute__((analyzer_noreturn)) int lua_error(struct lua_State*);
__attribute__((analyzer_noreturn)) int luaL_error(struct lua_State*, const char*, ...);
__attribute__((analyzer_noreturn)) int luaL_argerror(struct lua_State*, int, const char*);
__attribute__((analyzer_noreturn)) int luaL_typeerror(struct lua_State*, int, const char*);

#ifdef __cplusplus
}
#endif
