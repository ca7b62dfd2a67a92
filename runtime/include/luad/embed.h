/* The runtime on a host's own Lua 5.4 state: tasks, channels, workers and JSON, with no sandbox, no
 * limits and no signals. Link luad_embed and your own Lua.
 *
 * Except for luad_post, call these as you would any function of Lua's API: from one thread at a
 * time. The runtime ends with lua_close, which cancels the tasks that are left. */

#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct lua_State;
typedef struct luad_Runtime luad_Runtime;

/* What `require "luad"` calls. */
int luaopen_luad(struct lua_State* L);

/* Opens the runtime on L's state, unless it is open already, and lets `require "luad"` find it.
 * Call it after opening the standard libraries. Can raise. */
luad_Runtime* luad_open(struct lua_State* L);

/* The scheduler's coroutine, which lasts as long as the state. Between steps its stack is the
 * host's to push values on, and must be left empty. Never resume it or call functions on it. */
struct lua_State* luad_scheduler(luad_Runtime* runtime);

/* task.spawn: replaces a function or an unstarted coroutine, and the `arguments` above it, with the
 * new task's handle. L may be any coroutine of the state, the scheduler's too.
 * It raises on a bad argument, which on the scheduler's stack nothing can catch. */
void luad_spawn(struct lua_State* L, int arguments);

/* Delivers messages, and runs ready tasks for about a millisecond, or until the one that is running
 * then waits. It never blocks and never raises; a task's error goes to standard error.
 *
 * Returns a timeout for poll(2) on luad_fd: the milliseconds until the next step is due, or -1 if
 * only a message can bring more work. That holds until the host runs more Lua code. Inside a task
 * or a finalizer it does nothing and returns 0. */
int luad_step(luad_Runtime* runtime);

/* A descriptor that becomes readable when a message calls for a step. Do not read or close it. */
int luad_fd(luad_Runtime* runtime);

/* Whether any task, or a worker that one waits for, has not ended. */
int luad_has_tasks(luad_Runtime* runtime);

/* NOLINTBEGIN(readability-identifier-naming): C, in the style of Lua's own API. */
enum luad_PostResult {
  LUAD_POSTED,
  LUAD_FULL,   /* Nothing was queued. Try again later. */
  LUAD_CLOSED, /* The channel is closed, and still held or not yet empty. */
  LUAD_INVALID /* The name does not have 1 to 256 bytes, or the message has over 1 GiB. */
};
/* NOLINTEND(readability-identifier-naming) */

/* Queues a string on the channel that tasks get from channel.open(name), and wakes one that waits
 * there. Any thread may call it until lua_close begins. It never blocks. */
enum luad_PostResult luad_post(luad_Runtime* runtime, const char* name, const char* bytes,
                               size_t size);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
