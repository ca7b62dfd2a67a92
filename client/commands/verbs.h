#pragma once

#include <array>

#include "client/commands/command.h"

namespace luad::client {

Verb RunVerb();
Verb EvalVerb();
Verb ReplVerb();
Verb CheckVerb();
Verb DeployVerb();
Verb UndeployVerb();
Verb ServicesVerb();
Verb CallVerb();
Verb BenchVerb();
Verb SubmitVerb();
Verb WaitVerb();
Verb LogsVerb();
Verb CancelVerb();
Verb PsVerb();
Verb InspectVerb();
Verb SendVerb();
Verb RecvVerb();
Verb TokenVerb();

// In the order of the help.
inline auto AllVerbs() {
  return std::array{RunVerb(),      EvalVerb(),     ReplVerb(),   CheckVerb(), DeployVerb(),
                    UndeployVerb(), ServicesVerb(), CallVerb(),   BenchVerb(), SubmitVerb(),
                    WaitVerb(),     LogsVerb(),     CancelVerb(), PsVerb(),    InspectVerb(),
                    SendVerb(),     RecvVerb(),     TokenVerb()};
}

}  // namespace luad::client
