#include "server/access/tokens.h"

#include <fmt/core.h>

#include <algorithm>

#include "server/log.h"
#include "server/rpc/server.h"
#include "server/state/tables.h"

namespace luad::server {
namespace {

using storage::Connection;

// These two are for the log.
std::string Describe(const Token& token) {
  return fmt::format("token {} ({} in the namespace {})", token.id, RoleName(token.role),
                     token.name_space);
}

std::string NameOf(const Token& token) {
  return token.covers_all_namespaces() ? "the daemon's own token" : "token " + token.id;
}

absl::Status NoToken(const std::string& id) {
  // Anything longer could be a secret, given by mistake.
  return absl::NotFoundError(
      id.size() <= kTokenIdSize
          ? fmt::format("there is no token '{}'", id)
          : fmt::format("there is no such token; an id has {} characters, and is not the secret",
                        kTokenIdSize));
}

}  // namespace

void Tokens::Recover(std::vector<Token> stored, RpcServer& server) {
  server_ = &server;
  for (Token& read : stored) {
    const auto token = std::make_shared<const Token>(std::move(read));
    held_.Add(token->name_space);
    Remember(token);
    gate_.Add(token);
  }
  Sweep();
}

void Tokens::Create(Token token, const Token& by, Done<Created> done) {
  if (absl::Status room = CheckRoom(token.name_space); !room.ok()) return done(std::move(room));
  absl::StatusOr<std::string> secret = MakeSecret(token);
  if (!secret.ok()) return done(secret.status());
  const Created created = {std::make_shared<const Token>(std::move(token)), *std::move(secret)};
  held_.Add(created.token->name_space);
  keeper_.Write(
      tables::kRowBytes,
      [token = created.token](Connection& db) {
        tables::AddToken(db, *token);
        return absl::OkStatus();
      },
      [this, created, by = NameOf(by), done = std::move(done)](const absl::Status& stored) {
        const SharedToken& token = created.token;
        if (!stored.ok()) {
          held_.Remove(token->name_space);
          return done(Explain("the token cannot be stored", stored));
        }
        Remember(token);
        SweepInTime();
        server_->Post([&gate = gate_, token] { gate.Add(token); });
        Audit(fmt::format("{}: created by {}", Describe(*token), by));
        done(created);
      });
}

Tokens::Page Tokens::List(const std::string& name_space, const std::string& after,
                          size_t count) const {
  const auto own = by_namespace_.find(name_space);
  if (!name_space.empty() && own == by_namespace_.end()) return {};
  const ById& tokens = name_space.empty() ? all_ : own->second;
  Page page;
  auto next = tokens.upper_bound(after);
  for (; next != tokens.end() && page.tokens.size() < count; ++next) {
    page.tokens.push_back(next->second);
  }
  page.more = next != tokens.end();
  return page;
}

void Tokens::Revoke(const std::string& id, const Token& by, Done<std::monostate> done) {
  const auto found = all_.find(id);
  if (found == all_.end() ||
      (!by.covers_all_namespaces() && by.name_space != found->second->name_space)) {
    return done(NoToken(id));
  }
  const SharedToken token = found->second;
  // First, so that a failing disk cannot keep a leaked token working.
  ShutOut(token, "the token has been revoked");
  Erase({token}, [this, token, by = NameOf(by), done = std::move(done)](const absl::Status& gone) {
    if (!gone.ok()) {
      return done(Explain(
          "the token is refused until the daemon restarts; revoke it once more, as that cannot be "
          "stored yet",
          gone));
    }
    Forget(*token);
    Audit(fmt::format("{}: revoked by {}", Describe(*token), by));
    done(std::monostate());
  });
}

absl::Status Tokens::CheckRoom(const std::string& name_space) const {
  if (held_.Of(name_space) >= limits_.tokens_per_namespace) {
    return absl::ResourceExhaustedError(fmt::format(
        "the limit of {} tokens in one namespace is reached (--max-tokens-per-namespace)",
        limits_.tokens_per_namespace));
  }
  if (held_.total() < limits_.tokens) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("the limit of {} tokens is reached (--max-tokens)", limits_.tokens));
}

void Tokens::Remember(const SharedToken& token) {
  all_.emplace(token->id, token);
  by_namespace_[token->name_space].emplace(token->id, token);
  by_expiry_.emplace(std::pair(token->expires, token->id), token);
}

void Tokens::Forget(const Token& token) {
  // Two revocations and the expiry may overlap.
  if (all_.erase(token.id) == 0) return;
  held_.Remove(token.name_space);
  by_expiry_.erase({token.expires, token.id});
  const auto own = by_namespace_.find(token.name_space);
  own->second.erase(token.id);
  if (own->second.empty()) by_namespace_.erase(own);
}

void Tokens::ShutOut(const SharedToken& token, const char* why) {
  server_->Post([&gate = gate_, server = server_, token, why] {
    gate.Remove(*token);
    server->Evict(*token, why);
  });
}

void Tokens::Erase(std::vector<SharedToken> tokens, std::function<void(absl::Status)> done) {
  keeper_.Write(
      0,
      [tokens = std::move(tokens)](Connection& db) {
        for (const SharedToken& token : tokens) tables::RemoveToken(db, token->id);
        return absl::OkStatus();
      },
      std::move(done));
}

void Tokens::SweepInTime() {
  // The keeper's timers cannot be taken back, and do not follow a wall clock that is set.
  constexpr std::chrono::seconds kLongestWait(10);
  if (by_expiry_.empty()) return;
  const Token::Time first = by_expiry_.begin()->first.first;
  if (first == Token::kNever) return;
  const Token::Time now = WallClock::now();
  const Token::Time due = std::min(first, now + kLongestWait);
  if (due >= next_sweep_) return;
  next_sweep_ = due;
  keeper_.After(due - now, [this, due] {
    if (next_sweep_ == due) Sweep();
  });
}

void Tokens::Sweep() {
  std::vector<SharedToken> expired;
  const Token::Time now = WallClock::now();
  while (!by_expiry_.empty() && by_expiry_.begin()->first.first <= now) {
    const SharedToken& token = expired.emplace_back(by_expiry_.begin()->second);
    ShutOut(token, "the token has expired");
    Forget(*token);
    Audit(Describe(*token) + ": expired");
  }
  // If this fails, the next daemon finds them expired.
  if (!expired.empty()) Erase(std::move(expired), [](const absl::Status&) {});
  next_sweep_ = Token::kNever;
  SweepInTime();
}

}  // namespace luad::server
