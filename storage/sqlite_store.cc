#include "storage/sqlite_store.h"

#include <fmt/core.h>

#include <utility>

#include "storage/store_engine.h"
#include "storage/store_table.h"

namespace luad::storage {
namespace {

bool Same(const Store::Record& a, const Store::Record& b) {
  if (!a.packed || !b.packed) return a.packed == b.packed;
  return a.expires == b.expires && (a.packed == b.packed || *a.packed == *b.packed);
}

class SqliteAccess final : public Accessor {
 public:
  SqliteAccess(StoreEngine& engine, std::string_view name_space, Store::Party by,
               std::string_view key)
      : engine_(engine), name_space_(name_space) {
    party = by;
    const size_t limit = engine.limits().key_bytes;
    key_ = key.substr(0, limit);
    if (key.size() <= limit) return;
    status_ = absl::ResourceExhaustedError(fmt::format(
        "the key has {} bytes, and the limit for a key is {}", key.size(), FormatBytes(limit)));
  }

  ~SqliteAccess() override {
    if (state == nullptr) return;
    Guard guard = engine_.Lock();
    if (state->holder == this) engine_.Unlock(guard, *state);
    engine_.keys(guard).Release(*state);
  }

  bool Get(Store::Listener& given) override { return Read(given, /*await=*/false); }
  bool Await(Store::Listener& given) override { return Read(given, /*await=*/true); }

  bool Lock(Store::Listener& given) override {
    if (!status_.ok()) return true;
    Guard guard = engine_.Lock();
    KeyState& key = Use(guard);
    if (!key.locked()) {
      if (key.newest != nullptr || key.committed) {
        key.holder = this;
        record_ = Unexpired(key.newest != nullptr ? key.newest->record : *key.committed);
        locked_ = true;
        return true;
      }
      engine_.reader(guard).Read(*this);
    }
    key.lockers.push_back(*this);
    return Pend(given);
  }

  bool Write(Store::Record record, std::shared_ptr<void> charge, Store::Listener& given) override {
    if (!status_.ok()) return true;
    const bool is_update = std::exchange(locked_, false);
    const bool unchanged = is_update && Same(record, record_);
    record_ = {};
    Guard guard = engine_.Lock();
    KeyState& key = Use(guard);
    status_ = lock_failure;
    const bool needed = status_.ok() && !(unchanged && key.newest == nullptr);
    if (needed) {
      status_ = engine_.Write(guard, {key, std::move(record), std::move(charge), this, is_update});
    }
    if (is_update) engine_.Unlock(guard, key);
    return needed && status_.ok() ? Pend(given) : true;
  }

  bool Scan(std::string_view from, Store::Listener& given) override {
    if (!status_.ok()) return true;
    page_request = std::make_shared<PageRequest>(name_space_, key_, from, *this);
    Guard guard = engine_.Lock();
    Use(guard);
    engine_.reader(guard).Read(*this);
    return Pend(given);
  }

  bool Withdraw() override {
    Guard guard = engine_.Lock();
    if (std::exchange(listener, nullptr) == nullptr) return false;
    LeaveKey();
    LeaveReads();
    if (write) engine_.Disown(guard, *std::exchange(write, std::nullopt));
    if (page_request) std::exchange(page_request, nullptr)->owner = nullptr;
    return true;
  }

  bool StopAwaiting() override {
    const Guard guard = engine_.Lock();
    // After a waking, its answer is on the way.
    if (listener == nullptr || state->wakings != wakings_) return false;
    LeaveKey();
    if (state->committed) {
      LeaveReads();
      listener = nullptr;
      return true;
    }
    state->getters.push_back(*this);
    return false;
  }

 private:
  KeyState& Use(Guard& guard) {
    if (state == nullptr) state = &engine_.keys(guard).Use(name_space_, key_);
    return *state;
  }

  bool Pend(Store::Listener& given) {
    listener = &given;
    return false;
  }

  bool Read(Store::Listener& given, bool await) {
    if (!status_.ok()) return true;
    Guard guard = engine_.Lock();
    KeyState& key = Use(guard);
    if (!key.committed) {
      engine_.reader(guard).Read(*this);
    } else if (record_ = Unexpired(*key.committed); record_.packed || !await) {
      // Now, which spares the destructor the lock.
      engine_.keys(guard).Release(*std::exchange(state, nullptr));
      return true;
    }
    wakings_ = key.wakings;
    (await ? key.awaiters : key.getters).push_back(*this);
    return Pend(given);
  }

  StoreEngine& engine_;
  const std::string name_space_;
  uint64_t wakings_ = 0;  // The key's, when it began to wait.
  bool locked_ = false;
};

class SqliteStore final : public Store {
 public:
  SqliteStore(std::shared_ptr<Database> database, StoreLimits limits, const StoreSummary& summary)
      : engine_(std::move(database), limits, summary) {}

  std::unique_ptr<Access> Open(std::string_view name_space, Party party,
                               std::string_view key) override {
    return std::make_unique<SqliteAccess>(engine_, name_space, party, key);
  }

 private:
  StoreEngine engine_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::shared_ptr<Database> database,
                                                 StoreLimits limits) {
  StoreSummary summary;
  absl::Status read = database->ReadAndWait([&](Connection& db) {
    summary = ReadSummary(db);
    return absl::OkStatus();
  });
  if (!read.ok()) return read;
  return std::make_shared<SqliteStore>(std::move(database), limits, summary);
}

}  // namespace luad::storage
