/* What the patched Lua and its host know of each other. lua.h includes this as LUA_USER_H. */

#pragma once

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

struct lua_State;

/* A compilation that is under way. A task may wait in its reader. */
struct luad_Parse {
  struct Mbuffer* buffer;
  struct Dyndata* lists;
  struct luad_Parse* next;
  struct luad_Parse** link; /* What points to this. */
};

/* One for each VM. The extra space of every coroutine points to it. */
struct luad_Control {
  /* Asks for a call of `poll`, which clears it. */
  volatile sig_atomic_t pending;
  /* The instructions by which that call may yet be put off. */
  volatile sig_atomic_t patience;
  /* The coroutine that is executing. */
  struct lua_State* volatile running;
  /* Called where Lua's state is consistent. It may switch C stacks, collect garbage and raise. */
  void (*poll)(struct lua_State* L);
  /* The executing script holds this block of the allocator's. It neither raises nor polls. */
  void (*holds)(struct lua_State* L, const void* block, size_t size);
  struct luad_Parse* parses;
  /* The instructions of a luad_trap have run. */
  int trapped;
  /* The collector's cycles so far. */
  unsigned long long cycles;
  /* If `times_steps`, the time of the collector's steps is added here. */
  int times_steps;
  long long collecting_ns;
};

#define luad_control(L) (*(struct luad_Control**)lua_getextraspace(L))

#define luad_setcontrol(L, control) (luad_control(L) = (control))

/* The same, or null where a binding must not run. The sandbox has no such place. */
#define luad_usablecontrol(L) luad_control(L)

/* Belongs in every C loop whose length a script decides. */
#define luad_poll(L) \
  (__builtin_expect(luad_control(L)->pending, 0) ? luad_control(L)->poll(L) : (void)0)

#define luad_holds(L, block, size) \
  ((size) > 0 && luad_control(L)->holds ? luad_control(L)->holds(L, block, size) : (void)0)

/* Records that L executes from now on, and passes a pending request on to it. */
#define luad_setrunning(L)                     \
  do {                                         \
    struct luad_Control* c_ = luad_control(L); \
    if (c_->poll == 0) break;                  \
    c_->running = (L);                         \
    if (c_->pending) luad_interrupt(c_);       \
  } while (0)

/* A state that no host controls is never interrupted. All such states share this, and only read it.
 */
extern struct luad_Control luad_uncontrolled;
#define luai_userstateopen(L) luad_setcontrol(L, &luad_uncontrolled)

/* ThreadSanitizer does not follow the _longjmp that Lua would choose. */
#ifdef __SANITIZE_THREAD__
#define LUAI_THROW(L, c) longjmp((c)->b, 1)
#define LUAI_TRY(L, c, body) \
  if (setjmp((c)->b) == 0) { \
    body                     \
  }
#define luai_jmpbuf jmp_buf
#endif

/* Keys the hashes of numbers. It is set before main() and never changes. */
extern unsigned long long luad_hashkey;

/* Has `poll` called at the next instruction or luad_poll. Safe in a signal handler, on the OS
 * thread that runs the VM. */
void luad_interrupt(struct luad_Control* control);

/* The same, but it may wait a few instructions for one where dead registers can be cleared. */
void luad_tick(struct luad_Control* control);

/* Has `poll` called after `instructions` more of L, which is executing, but not by luad_poll. An
 * interruption undoes it. */
void luad_trap(struct lua_State* L, int instructions);

/* Raises `message` past any message handler. Unlike lua_error, it may be called from `poll`. */
__attribute__((noreturn)) void luad_raise(struct lua_State* L, const char* message);

/* lua_yieldk with no values and no context, to be used as `return luad_yield(...)`, and never in a
 * continuation. Where it can, it leaves by returning: after a longjmp, the processor mispredicts
 * every return up to the resumer. */
int luad_yield(struct lua_State* L, int (*continuation)(struct lua_State*, int, intptr_t));

/* Around each compilation. */
void luad_beginparse(struct lua_State* L, struct luad_Parse* parse);
void luad_endparse(struct luad_Parse* parse);

/* Around each step of the collector. The second takes what the first gives. */
long long luad_beginstep(struct lua_State* L);
void luad_endstep(struct lua_State* L, long long began);

/* A step of the collector for `bytes` of allocation, and its usual amount besides. It
 * ends early on a request for `poll`. Gives the bytes that are still unpaid. */
size_t luad_collect(struct lua_State* L, size_t bytes);

/* Takes over the allocation that the collector has yet to work for, if that is `least` bytes or
 * more, and gives it. Otherwise it falls to whoever allocates next. */
size_t luad_takedebt(struct lua_State* L, size_t least);

/* Pushes a shallow copy of the table at `index`, without its metatable. */
void luad_clonetable(struct lua_State* L, int index);

/* Gives the count of the globals that the Lua function at `index` can read, whose first upvalue is
 * its environment, and puts them in `names`. They last as long as the function. Gives -1 if they
 * pass `room`, or if it may use the environment in any other way than by name. */
int luad_globalnames(struct lua_State* L, int index, const char** names, int room);

/* The memory of the userdata at `index`, or null unless it is one and has this metatable. */
void* luad_userdatawith(struct lua_State* L, int index, const void* metatable);
