#pragma once

#include <array>

#include "client/commands/command.h"

namespace luad::client {

Verb RunVerb();
Verb EvalVerb();
Verb CheckVerb();
Verb SendVerb();
Verb RecvVerb();
Verb TokenVerb();

// In the order of the help.
inline auto AllVerbs() {
  return std::array{RunVerb(), EvalVerb(), CheckVerb(), SendVerb(), RecvVerb(), TokenVerb()};
}

}  // namespace luad::client
