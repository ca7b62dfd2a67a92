#include "runtime/bindings/http.h"

#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "luad/http.h"
#include "runtime/bindings/http_inflater.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

class HttpWait final : public Wait, private HttpObserver {
 public:
  HttpWait(Task& task, HttpClient& client)
      : Wait(task), client_(client), state_(std::make_unique<State>()) {
    state_->timeout = client.limits().timeout;
  }

  ~HttpWait() override { script().budget()->Refund(charged_); }

  // The request points at strings, which must stay on the stack or in a table that does.
  HttpRequest& request() { return state_->request; }
  void set_timeout(Duration timeout) { state_->timeout = timeout; }

  int Run(lua_State* L) {
    if (Start()) return Suspend(L, state_->timeout, Source::kOutside);
    PushReason(L);
    return RaiseHere(L);
  }

  [[nodiscard]] std::string Describe() const override {
    return transfer_ ? "for " + transfer_->summary() : "for an HTTP request";
  }

  [[nodiscard]] size_t work_bytes() const override {
    const auto& headers = state_->request.headers;
    return headers.capacity() * sizeof headers.front() +
           (state_->inflater ? HttpInflater::kWorkBytes : 0);
  }

 private:
  // What has no room in the task.
  struct State {
    HttpRequest request;
    Duration timeout{};
    absl::StatusOr<HttpResponse> result;
    std::optional<HttpInflater> inflater;
  };

  [[nodiscard]] RunningScript& script() const { return task().instance().script(); }

  bool Start() {
    request().script = &script();
    request().name_space = script().name_space();
    auto started = client_.Start(request(), *this);
    if (!started.ok()) state_->result = started.status();
    transfer_ = std::move(started).value_or(nullptr);
    return transfer_ != nullptr;
  }

  // A script that only waits reaches no checkpoint, so its limit is enforced from here.
  bool OnGrowth(size_t bytes) override {
    Budget& budget = *script().budget();
    if (const Budget* passed = budget.Refuses(bytes)) {
      script().Stop(script().MemoryFailure(*passed));
      return false;
    }
    budget.Charge(bytes);
    charged_ += bytes;
    if (budget.WantsCollection() && !script().failed()) script().StartCollection();
    return true;
  }

  void OnDone(absl::StatusOr<HttpResponse> response) override {
    state_->result = std::move(response);
    Complete();
  }

  bool Withdraw(Cause /*cause*/) override { return transfer_->Cancel(); }

  int Finish(lua_State* L) override {
    const int top = lua_gettop(L);
    if (state_->result.ok() && PushResponse(L)) return 1;
    lua_settop(L, top);
    // The error may be only the echo of a stop.
    task().HeedStop(L);
    lua_pushnil(L);
    PushReason(L);
    return 2;
  }

  // False if the result has turned into an error.
  bool PushResponse(lua_State* L) {
    const HttpResponse& response = *state_->result;
    lua_createtable(L, 0, 3);
    lua_pushinteger(L, response.status);
    lua_setfield(L, -2, "status");
    lua_createtable(L, 0, static_cast<int>(response.headers.size()));
    for (const auto& [name, value] : response.headers) {
      lua_pushlstring(L, name.data(), name.size());
      lua_pushlstring(L, value.data(), value.size());
      lua_rawset(L, -3);
      luad_poll(L);
    }
    lua_setfield(L, -2, "headers");
    // Last, so that the script is never judged while it holds the body twice.
    if (!response.compressed) {
      lua_pushlstring(L, response.body.data(), response.body.size());
    } else if (!PushInflated(L, response)) {
      return false;
    }
    lua_setfield(L, -2, "body");
    return true;
  }

  bool PushInflated(lua_State* L, const HttpResponse& response) {
    using enum HttpInflater::Result;
    const size_t limit = client_.limits().body_bytes;
    const HttpInflater::Result result = state_->inflater.emplace().Push(L, response.body, limit);
    if (result == kDone) return true;
    const std::string fault = result == kTooLarge   ? "past the limit of " + FormatBytes(limit)
                              : result == kCutShort ? "compressed, and cut short"
                                                    : "compressed, and corrupt";
    state_->result = absl::UnavailableError(
        fmt::format("{}: the response's body is {}", response.origin, fault));
    return false;
  }

  void PushReason(lua_State* L) const {
    const auto reason = state_->result.status().message();
    lua_pushlstring(L, reason.data(), reason.size());
  }

  HttpClient& client_;
  const std::unique_ptr<State> state_;
  std::shared_ptr<HttpTransfer> transfer_;
  size_t charged_ = 0;
};

HttpWait& Begin(lua_State* L) {
  HttpClient* client = Vm::Of(L).context().options.http.get();
  if (client == nullptr) luaL_error(L, "HTTP is off; start luad with --allow-http HOST[:PORT]");
  return Task::Current(L).Begin<HttpWait>(L, *client);
}

// Raises unless the value at the top of the stack, above its name, has this type.
void CheckOption(lua_State* L, int type) {
  if (lua_type(L, -1) == type) return;
  luaL_error(L, "the option '%s' must be a %s, not a %s", lua_tostring(L, -2),
             lua_typename(L, type), luaL_typename(L, -1));
}

std::string_view StringOption(lua_State* L) {
  CheckOption(L, LUA_TSTRING);
  return ToStringView(L, -1);
}

// Reads the table at the top of the stack. `texts` keeps what its numbers are turned into.
void ReadHeaders(lua_State* L, int texts, HttpRequest& request) {
  for (lua_pushnil(L); lua_next(L, -2) != 0; lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING || lua_isstring(L, -1) == 0) {
      luaL_error(L, "the option 'headers' must map names to strings or numbers, not a %s to a %s",
                 luaL_typename(L, -2), luaL_typename(L, -1));
    }
    const bool is_number = lua_type(L, -1) == LUA_TNUMBER;
    const std::string_view value = ToStringView(L, -1);
    request.headers.emplace_back(ToStringView(L, -2), value);
    if (is_number) {
      if (lua_isnil(L, texts)) {
        lua_newtable(L);
        lua_replace(L, texts);
      }
      lua_pushvalue(L, -1);
      lua_rawseti(L, texts, static_cast<lua_Integer>(request.headers.size()));
    }
    luad_poll(L);
  }
}

// Reads the options in argument `index`, the last. The URL, the method and the body are among them
// only if they are `whole`.
void ReadOptions(lua_State* L, int index, bool whole, HttpWait& wait) {
  if (!whole && lua_isnoneornil(L, index)) return;
  luaL_checktype(L, index, LUA_TTABLE);
  const int texts = index + 1;
  lua_settop(L, index);
  lua_pushnil(L);
  HttpRequest& request = wait.request();
  for (lua_pushnil(L); lua_next(L, index) != 0; lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) luaL_error(L, "every option must have a name");
    const std::string_view name = ToStringView(L, -2);
    if (whole && name == "url") {
      request.url = StringOption(L);
    } else if (whole && name == "method") {
      request.method = StringOption(L);
    } else if (whole && name == "body") {
      request.body = StringOption(L);
    } else if (name == "headers") {
      CheckOption(L, LUA_TTABLE);
      ReadHeaders(L, texts, request);
      // A weak table of options must not lose them.
      lua_pushvalue(L, -1);
      lua_insert(L, texts + 1);
    } else if (name == "timeout") {
      CheckOption(L, LUA_TNUMBER);
      if (std::isnan(lua_tonumber(L, -1))) luaL_error(L, "the option 'timeout' cannot be NaN");
      wait.set_timeout(CheckSeconds(L, -1));
    } else if (name == "follow_redirects") {
      CheckOption(L, LUA_TBOOLEAN);
      request.follow_redirects = lua_toboolean(L, -1) != 0;
    } else {
      luaL_error(L, "unknown option '%s'; expected %sheaders, timeout or follow_redirects",
                 lua_tostring(L, -2), whole ? "url, method, body, " : "");
    }
  }
}

int Request(lua_State* L) {
  HttpWait& wait = Begin(L);
  ReadOptions(L, 1, /*whole=*/true, wait);
  if (wait.request().url.empty()) return luaL_error(L, "the option 'url' is missing");
  return wait.Run(L);
}

int Get(lua_State* L) {
  HttpWait& wait = Begin(L);
  wait.request().url = CheckString(L, 1);
  ReadOptions(L, 2, /*whole=*/false, wait);
  return wait.Run(L);
}

int Post(lua_State* L) {
  HttpWait& wait = Begin(L);
  wait.request().method = "POST";
  wait.request().url = CheckString(L, 1);
  wait.request().body = CheckString(L, 2);
  ReadOptions(L, 3, /*whole=*/false, wait);
  return wait.Run(L);
}

constexpr luaL_Reg kFunctions[] = {{"request", Request}, {"get", Get}, {"post", Post}, {}};

}  // namespace

void PushHttpModule(lua_State* L) { luaL_newlib(L, kFunctions); }

}  // namespace luad
