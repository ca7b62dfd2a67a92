#include "client/answer_window.h"

#include "tests/client/testing.h"

namespace luad::client {
namespace {

using ::testing::Field;

TEST(AnswerWindow, AnswersWaitForEarlierLinesAndKeepTheirRoom) {
  AnswerWindow window(2);
  const uint64_t first = window.Reserve(1, 10);
  window.Deliver(window.Reserve(5, 10), {});
  EXPECT_THAT(window.TakeReady(), IsEmpty());
  EXPECT_FALSE(window.HasRoom());
  window.Deliver(first, {});
  EXPECT_THAT(window.TakeReady(),
              ElementsAre(Field(&LineAnswer::line, 1), Field(&LineAnswer::line, 5)));
  EXPECT_TRUE(window.empty());
  EXPECT_TRUE(window.HasRoom());
}

TEST(AnswerWindow, LargeAnswersLeaveRoomForFewCalls) {
  AnswerWindow window(1000);
  window.Deliver(window.Reserve(1, 0),
                 {.packed_results = std::string(AnswerWindow::kBytes / 4, 0)});
  EXPECT_EQ(window.TakeReady().size(), 1U);
  int calls = 0;
  for (; window.HasRoom(); ++calls) window.Reserve(2, 0);
  EXPECT_EQ(calls, 4);
}

}  // namespace
}  // namespace luad::client
