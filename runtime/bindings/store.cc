#include "runtime/bindings/store.h"

namespace luad {

void PushStoreModule(lua_State* L) { lua_newtable(L); }

}  // namespace luad
