/* A program with its own Lua state and its own event loop, which another thread sends messages to.
 */

#include <lauxlib.h>
#include <lua.h>
#include <luad/embed.h>
#include <lualib.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static const char* const kScript =
    "local luad = require 'luad'\n"
    "print('hello from ' .. ...)\n"
    "for message in luad.channel.open('events'):each() do\n"
    "  if message == 'quit' then break end\n"
    "  luad.task.sleep(0.01)\n"
    "  print(luad.thread.spawn('return (...):upper()', message):join())\n"
    "end";

static void* SendEvents(void* runtime) {
  const char* const events[] = {"one", "two", "quit"};
  for (int i = 0; i < 3; ++i) {
    poll(NULL, 0, 20);
    luad_post(runtime, "events", events[i], strlen(events[i]));
  }
  return NULL;
}

int main(void) {
  lua_State* L = luaL_newstate();
  luaL_openlibs(L);
  luad_Runtime* runtime = luad_open(L);

  lua_State* scheduler = luad_scheduler(runtime);
  if (luaL_loadstring(L, kScript) != LUA_OK) return lua_error(L);
  lua_xmove(L, scheduler, 1);
  lua_pushliteral(scheduler, "a task");
  luad_spawn(scheduler, 1);
  lua_pop(scheduler, 1); /* The task's handle. */

  pthread_t sender;
  if (pthread_create(&sender, NULL, SendEvents, runtime) != 0) return 1;

  struct pollfd messages = {.fd = luad_fd(runtime), .events = POLLIN};
  for (int timeout = luad_step(runtime); luad_has_tasks(runtime); timeout = luad_step(runtime)) {
    poll(&messages, 1, timeout); /* A real host would watch its own descriptors here too. */
  }

  pthread_join(sender, NULL);
  lua_close(L);
  puts("done");
  return 0;
}
