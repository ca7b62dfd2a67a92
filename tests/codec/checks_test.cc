// The build that is meant to have Lua's own checks has them.

#include <gtest/gtest.h>

#include <csignal>

#include "absl/base/config.h"
#include "tests/codec/vm.h"

namespace luad::test {
namespace {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
TEST(LuaChecksDeathTest, CatchAMisuseOfTheApi) {
  const Vm vm;
  const auto misuse = [&vm] {
    // Or the sanitizer would report the abort as a fault.
    (void)std::signal(SIGABRT, SIG_DFL);
    lua_pop(vm.state(), 1);
  };
  EXPECT_DEATH(misuse(), "invalid new top");
}
#endif

}  // namespace
}  // namespace luad::test
