#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "server/access/gate.h"
#include "server/limits.h"
#include "server/state/keeper.h"
#include "server/state/tally.h"

namespace luad::server {

class RpcServer;

// Makes, stores and removes tokens, and keeps the gate in step: it hears of each change before the
// client that asked for it does. It is for the keeper's thread.
class Tokens {
 public:
  struct Created {
    SharedToken token;
    std::string secret;
  };

  struct Page {
    std::vector<SharedToken> tokens;
    bool more = false;
  };

  Tokens(Keeper& keeper, Gate& gate, const KeepLimits& limits)
      : keeper_(keeper), gate_(gate), limits_(limits) {}

  // Takes up what an earlier daemon stored. It must come before `server` starts.
  void Recover(std::vector<Token> stored, RpcServer& server);

  // `token` gets its id and hash here. `by` is the caller's own, for the log.
  void Create(Token token, const Token& by, Done<Created> done);
  // Up to `count` of those whose ids follow `after`. An empty namespace stands for all.
  [[nodiscard]] Page List(const std::string& name_space, const std::string& after,
                          size_t count) const;
  // A token in a namespace that `by` does not cover is NOT_FOUND, as an unknown one is.
  void Revoke(const std::string& id, const Token& by, Done<std::monostate> done);

 private:
  using ById = std::map<std::string, SharedToken>;

  [[nodiscard]] absl::Status CheckRoom(const std::string& name_space) const;
  void Remember(const SharedToken& token);
  void Forget(const Token& token);
  // Makes the gate refuse it, and ends its open calls with `why`.
  void ShutOut(const SharedToken& token, const char* why);
  void Erase(std::vector<SharedToken> tokens, std::function<void(absl::Status)> done);
  void SweepInTime();
  void Sweep();

  Keeper& keeper_;
  Gate& gate_;  // Only the network thread may use it, once that runs.
  RpcServer* server_ = nullptr;
  const KeepLimits limits_;
  ById all_;
  std::map<std::string, ById> by_namespace_;
  std::map<std::pair<Token::Time, std::string>, SharedToken> by_expiry_;
  Tally held_;  // Those above, and those that are being stored.
  Token::Time next_sweep_ = Token::kNever;
};

}  // namespace luad::server
