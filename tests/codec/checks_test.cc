// The build that is meant to have Lua's own checks has them.

#include <gtest/gtest.h>

#include "absl/base/config.h"
#include "tests/codec/vm.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#endif

namespace luad::test {
namespace {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
TEST(LuaChecksDeathTest, CatchAMisuseOfTheApi) {
  const Vm vm;
  const auto misuse = [&vm] {
    // A report in a file would fail the run.
    __sanitizer_set_report_path("stderr");
    lua_pop(vm.state(), 1);
  };
  EXPECT_DEATH(misuse(), "invalid new top");
}
#endif

}  // namespace
}  // namespace luad::test
