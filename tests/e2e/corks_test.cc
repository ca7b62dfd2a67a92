#include "server/rpc/corks.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <string>

namespace luad::server {
namespace {

// Both ends of a connection on loopback.
struct Link {
  explicit Link(Connections& connections) : accepted(Connect()) {
    EXPECT_TRUE(connections.Add(accepted.get()));
  }

  int Connect() {
    const File door(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address = {};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* any = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    EXPECT_TRUE(bind(door.get(), any, size) == 0 && listen(door.get(), 1) == 0 &&
                getsockname(door.get(), any, &size) == 0 && connect(client.get(), any, size) == 0);
    const int server = accept(door.get(), any, &size);
    peer = "ipv4:127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    return server;
  }

  [[nodiscard]] bool corked() const {
    int on = 0;
    socklen_t size = sizeof on;
    EXPECT_EQ(getsockopt(accepted.get(), IPPROTO_TCP, TCP_CORK, &on, &size), 0);
    return on != 0;
  }

  File client{socket(AF_INET, SOCK_STREAM, 0)};
  std::string peer;
  File accepted;
};

class CorksTest : public ::testing::Test {
 protected:
  Connections connections{10, {}};
  Corks corks{connections};
  Link one{connections};
  Link other{connections};
};

TEST_F(CorksTest, HoldBackFromAConnectionsSecondReplyUntilTheRelease) {
  for (int round = 0; round < 2; ++round) {
    for (const Link* link : {&one, &other}) corks.BeforeReply(link->peer);
    for (int i = 0; i < 2; ++i) corks.BeforeReply("unix:");
    EXPECT_FALSE(one.corked());
    corks.BeforeReply(one.peer);
    EXPECT_TRUE(one.corked());
    EXPECT_FALSE(other.corked());
    corks.Release();
    EXPECT_FALSE(one.corked());
  }
}

TEST_F(CorksTest, ManyRepliesToOthersDoNotKeepOneWaiting) {
  for (int i = 0; i < 2; ++i) corks.BeforeReply(one.peer);
  ASSERT_TRUE(one.corked());
  for (int i = 0; i < 64; ++i) corks.BeforeReply(other.peer);
  EXPECT_FALSE(one.corked());
}

}  // namespace
}  // namespace luad::server
