// The limits that the daemon sets on requests and replies, beside the runtime's own.

#pragma once

#include <chrono>
#include <cstddef>

#include "luad/limits.h"

namespace luad::server {

struct RpcLimits {
  // For a request that leaves a limit out.
  ScriptLimits defaults;
  Duration default_eval_timeout = std::chrono::seconds(60);
  // The most that a request may ask for.
  ScriptLimits ceilings = {.cpu = std::chrono::hours(1), .memory_bytes = 4 * kGiB};
  size_t message_bytes = 32 * kMiB;
  // The output, log lines and emitted values that one Eval keeps.
  size_t output_bytes = 1 * kMiB;
};

// The most that one kept byte of output can take in a reply: an emitted 1 is a double there.
inline constexpr size_t kOutputGrowth = 12;
// Room in a reply for an error's message and traceback, the usage and the framing.
inline constexpr size_t kReplyOverheadBytes = 1 * kMiB;

// What Run holds for a client before it sets the script aside.
inline constexpr size_t kRunBacklogBytes = 256 * kKiB;
// The largest value that is converted on a runtime thread, where other scripts wait meanwhile.
inline constexpr size_t kInlineBytes = 16 * kKiB;

// How long a stopping daemon waits for clients to take their last replies, and how long it may take
// in all, the scripts' kGrace included.
inline constexpr Duration kClientGrace = std::chrono::seconds(2);
inline constexpr Duration kShutdownGrace = std::chrono::seconds(5);

}  // namespace luad::server
