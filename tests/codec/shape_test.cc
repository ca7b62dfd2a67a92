#include "runtime/codec/shape.h"

#include <gtest/gtest.h>

#include "tests/codec/vm.h"

namespace luad::test {
namespace {

TEST(Shape, ReplacesOneMarkByAnother) {
  Vm vm;
  lua_State* L = vm.state();
  ASSERT_EQ(luaL_dostring(L, "return {}, setmetatable({}, {})"), LUA_OK);
  for (const Shape shape :
       {Shape::kArray, Shape::kObject, Shape::kArrayIfEmpty, Shape::kUnmarked}) {
    SetShape(L, -2, shape);
    SetShape(L, -1, shape);
    EXPECT_EQ(GetShape(L, -2), shape);
    EXPECT_EQ(GetShape(L, -1), shape);
    EXPECT_EQ(lua_gettop(L), 2);
  }
  EXPECT_EQ(lua_getmetatable(L, 1), 0);
}

TEST(Shape, TellsMarkersFromOtherMetatables) {
  Vm vm;
  lua_State* L = vm.state();
  ASSERT_EQ(luaL_dostring(L, "return getmetatable(json.object()), {}"), LUA_OK);
  EXPECT_EQ(MarkerShape(L, 1), Shape::kObject);
  EXPECT_EQ(MarkerShape(L, 2), Shape::kUnmarked);
}

TEST(Shape, DoesNotKeepATableAlive) {
  EXPECT_EQ(Vm().Run(R"(
    local weak = setmetatable({json.array(setmetatable({}, {}))}, {__mode = "v"})
    collectgarbage()
    return weak[1])"),
            "nil");
}

}  // namespace
}  // namespace luad::test
