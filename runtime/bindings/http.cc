#include "runtime/bindings/http.h"

namespace luad {

void PushHttpModule(lua_State* L) { lua_newtable(L); }

}  // namespace luad
