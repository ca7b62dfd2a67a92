// A Lua value outside any VM.

#pragma once

#include <memory>
#include <string>
#include <vector>

namespace luad {

class Channel;

struct Value {
  // MessagePack. A channel is an extension that holds an index into `channels`.
  std::string packed;
  std::vector<std::shared_ptr<Channel>> channels = {};
};

}  // namespace luad
