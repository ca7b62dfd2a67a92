#include "runtime/store/scan.h"

#include "runtime/store/store_wait.h"
#include "runtime/vm/failure.h"

namespace luad {
namespace {

// An iterator keeps all of its state in Lua, so one that is abandoned holds nothing of the store's.
constexpr int kPrefix = lua_upvalueindex(1);
constexpr int kFrom = lua_upvalueindex(2);  // Where the next page starts, or nil if there is none.
constexpr int kRows = lua_upvalueindex(3);  // Packed values and keys, with the next pair last.
constexpr int kUpvalues = 3;

// Gives the next key and value of the page, or nothing.
int PopRow(lua_State* L) {
  const auto size = static_cast<lua_Integer>(lua_rawlen(L, kRows));
  if (size == 0) return 0;
  lua_rawgeti(L, kRows, size);
  lua_rawgeti(L, kRows, size - 1);
  PushStored(L, ToStringView(L, -1));
  lua_replace(L, -2);
  for (const lua_Integer position : {size, size - 1}) {
    lua_pushnil(L);
    lua_rawseti(L, kRows, position);
  }
  return 2;
}

// The binding's stack holds the start of the page.
class PageWait final : public StoreWait {
 public:
  PageWait(Task& task, Store::Access* owned)
      : StoreWait(task, owned, "to scan the store's keys that start with") {}

  int Run(lua_State* L) { return Conclude(L, access().Scan(ToStringView(L, 1), *this)); }

 private:
  int PushResults(lua_State* L) override {
    if (!lua_rawequal(L, 1, kFrom)) return luaL_error(L, "two tasks cannot share one scan");
    const Store::Page& page = access().page();
    auto position = static_cast<int>(2 * page.rows.size());
    lua_createtable(L, position, 0);
    for (const auto& [key, packed] : page.rows) {
      for (const std::string* bytes : {&key, &packed}) {
        lua_pushlstring(L, bytes->data(), bytes->size());
        lua_rawseti(L, -2, position--);
      }
    }
    if (page.next) {
      lua_pushlstring(L, page.next->data(), page.next->size());
    } else {
      lua_pushnil(L);
    }
    lua_replace(L, kFrom);
    lua_replace(L, kRows);
    return PopRow(L);
  }
};

int Next(lua_State* L) {
  // Also where it need not wait, so that a mistake does not hide until the page ends.
  Task::Current(L).CheckMayWait(L);
  lua_settop(L, 0);
  if (lua_rawlen(L, kRows) > 0 || lua_isnil(L, kFrom)) return PopRow(L);
  lua_pushvalue(L, kFrom);
  return StoreWait::Begin<PageWait>(L, ToStringView(L, kPrefix)).Run(L);
}

}  // namespace

int StoreScan(lua_State* L) {
  if (lua_isnoneornil(L, 1)) {
    lua_settop(L, 0);
    lua_pushliteral(L, "");
  }
  CheckString(L, 1);
  lua_settop(L, 1);
  lua_pushvalue(L, 1);
  lua_pushnil(L);
  lua_pushcclosure(L, Next, kUpvalues);
  return 1;
}

}  // namespace luad
