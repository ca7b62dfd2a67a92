// The limits that the daemon sets on requests and replies, beside the runtime's own.

#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "luad/limits.h"

namespace luad::server {

struct RpcLimits {
  // For a request that leaves a limit out.
  ScriptLimits defaults;
  Duration default_eval_timeout = std::chrono::seconds(60);
  Duration default_job_cpu = std::chrono::hours(1);
  size_t default_job_memory_bytes = 1 * kGiB;
  Duration default_call_cpu = std::chrono::seconds(1);
  Duration default_load_timeout = std::chrono::seconds(60);
  // The most that a request may ask for.
  ScriptLimits ceilings = {.cpu = std::chrono::hours(1), .memory_bytes = 4 * kGiB};
  size_t message_bytes = 32 * kMiB;
  // The output, log lines and emitted values that one Eval or Deploy keeps.
  size_t output_bytes = 1 * kMiB;
};

// What clients may have open together.
struct LoadLimits {
  size_t connections = 10'000;
  // Until a new connection has said that it speaks HTTP/2, and while one has no call.
  Duration handshake_timeout = std::chrono::seconds(10);
  Duration idle_timeout = std::chrono::minutes(5);
  size_t rpcs = 50'000;
  // Their requests, and what waits to be sent to them.
  size_t rpc_bytes = 1 * kGiB;
  NamespaceShare namespace_share = {};
};

// For defaults, and for a stored script: the ceilings may have been lowered since it was accepted.
inline void LowerTo(const ScriptLimits& ceilings, ScriptLimits& limits) {
  limits.cpu = std::min(limits.cpu, ceilings.cpu);
  limits.memory_bytes = std::min(limits.memory_bytes, ceilings.memory_bytes);
  limits.timeout = std::min(limits.timeout, ceilings.timeout);
}

// What the daemon keeps of jobs, services and tokens.
struct KeepLimits {
  // The last output, log lines and emitted values of each.
  size_t output_bytes = 4 * kMiB;
  // Jobs that have ended, in each namespace.
  size_t jobs = 10'000;
  size_t jobs_bytes = 4 * kGiB;  // Their results, errors and events.
  Duration jobs_time = std::chrono::hours(7 * 24);
  // In each namespace.
  size_t services = 1'000;
  size_t tokens_per_namespace = 1'000;
  // In all namespaces together.
  size_t tokens = 100'000;
};

// The most that one kept byte of output can take in a reply: an emitted 1 is a double there.
inline constexpr size_t kOutputGrowth = 12;
// Room in a reply for an error's message and traceback, the usage and the framing.
inline constexpr size_t kReplyOverheadBytes = 1 * kMiB;

// What may wait for a client or for the disk before the script is set aside.
inline constexpr size_t kBacklogBytes = 256 * kKiB;
// What a reply that gathers events, answers or services holds before the next one is begun.
inline constexpr size_t kBatchBytes = 1 * kMiB;
// The largest value that is converted on a runtime thread, where other scripts wait meanwhile.
inline constexpr size_t kInlineBytes = 16 * kKiB;
// The largest that is converted on the network thread, where other calls wait meanwhile.
inline constexpr size_t kNetworkInlineBytes = kBatchBytes / kOutputGrowth;

// The same for a request, or a packed value, that is only parsed, checked or copied.
inline constexpr size_t kNetworkCopyBytes = 256 * kKiB;
// They take what is larger. This many namespaces can do so at once.
inline constexpr int kSideThreads = 4;

// This much of each call is not counted, so a small call is never refused for its bytes.
inline constexpr size_t kSmallRpcBytes = 16 * kKiB;
// How often requests that are still arriving are weighed.
inline constexpr Duration kUploadTick = std::chrono::milliseconds(20);
// The Inspects of one namespace that wait for their scripts.
inline constexpr size_t kInspections = 64;

// What clients without a token may have together: open calls, of which the oldest gives way, what
// those hold, and bytes sent on open connections.
inline constexpr size_t kStrangerRpcs = 1024;
inline constexpr size_t kStrangerRpcBytes = 1 * kMiB;
inline constexpr size_t kStrangerBytes = 64 * kMiB;

// A client that does not answer a ping in time is taken to have gone.
inline constexpr std::chrono::seconds kPingInterval(60);
inline constexpr std::chrono::seconds kPingTimeout(20);

// One CallStream reads no more while it has this many calls or bytes of arguments in flight, or
// this many bytes of answers unsent.
inline constexpr size_t kStreamCalls = 8192;
inline constexpr size_t kStreamBytes = 16 * kMiB;
// Calls that have started go on all the same. Past this many unsent bytes, their results are lost.
inline constexpr size_t kStreamUnsentBytes = 256 * kMiB;

// One Repl reads no more while this many lines, or bytes of them, wait for their turn.
inline constexpr size_t kReplLines = 1024;
inline constexpr size_t kReplBytes = 4 * kMiB;

// The pause before a service is restarted doubles from the first to the longest. It is the first
// again once the service has run for kSteadyTime.
inline constexpr Duration kFirstRestartDelay = std::chrono::milliseconds(100);
inline constexpr Duration kLongestRestartDelay = std::chrono::seconds(30);
inline constexpr Duration kSteadyTime = std::chrono::seconds(10);

// The pause before a write that must not be lost is tried again. That of a log doubles.
inline constexpr Duration kRetryDelay = std::chrono::milliseconds(500);
inline constexpr Duration kLongestRetryDelay = std::chrono::seconds(8);

// A job's ending is its results or error, and its last events. One this small may use the disk's
// reserve.
inline constexpr size_t kSmallEndingBytes = 4 * kKiB;
// Endings that are not stored yet may hold half as much as all scripts, and at least this. From
// half of that, new jobs are refused.
inline constexpr size_t kLeastEndingsBytes = 256 * kMiB;
// What the larger endings that the disk has refused may hold together, shared between
// namespaces. Others are made small.
inline constexpr size_t kRefusedEndingsBytes = 72 * kMiB;

// How long a stopping daemon waits for clients to take their last replies, and how long it may take
// in all, the scripts' kGrace included.
inline constexpr Duration kClientGrace = std::chrono::seconds(2);
inline constexpr Duration kShutdownGrace = std::chrono::seconds(5);

}  // namespace luad::server
