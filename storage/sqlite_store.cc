#include "storage/sqlite_store.h"

#include <fmt/core.h>

#include <utility>

#include "storage/store_engine.h"
#include "storage/store_table.h"

namespace luad::storage {
namespace {

using Guard = StoreEngine::Guard;

bool Same(const Store::Record& a, const Store::Record& b) {
  if (!a.packed || !b.packed) return a.packed == b.packed;
  return a.expires == b.expires && (a.packed == b.packed || *a.packed == *b.packed);
}

class SqliteAccess final : public Accessor {
 public:
  SqliteAccess(StoreEngine& engine, std::string_view name_space, std::string_view key)
      : engine_(engine), name_space_(name_space) {
    const size_t limit = engine.limits().key_bytes;
    key_ = key.substr(0, limit);
    if (key.size() <= limit) return;
    status_ = absl::ResourceExhaustedError(fmt::format(
        "the key has {} bytes, and the limit for a key is {}", key.size(), FormatBytes(limit)));
  }

  ~SqliteAccess() override {
    if (state_ == nullptr) return;
    Guard guard(engine_);
    if (state_->holder == this) engine_.Unlock(guard, *state_);
    engine_.keys(guard).Release(*state_);
  }

  bool Get(Store::Listener& given) override { return Read(given, /*await=*/false); }
  bool Await(Store::Listener& given) override { return Read(given, /*await=*/true); }

  bool Lock(Store::Listener& given) override {
    if (!status_.ok()) return true;
    Guard guard(engine_);
    KeyState& key = Use(guard);
    if (key.holder == nullptr) {
      if (key.newest != nullptr || key.committed) {
        key.holder = this;
        record_ = Unexpired(key.newest != nullptr ? key.newest->record : *key.committed);
        locked_ = true;
        return true;
      }
      engine_.Load(guard, key);
    }
    key.lockers.push_back(*this);
    return Pend(given);
  }

  bool Write(Store::Record record, Store::Writer writer, std::shared_ptr<void> charge,
             Store::Listener& given) override {
    if (!status_.ok()) return true;
    const bool is_update = std::exchange(locked_, false);
    const bool unchanged = is_update && Same(record, record_);
    record_ = {};
    Guard guard(engine_);
    KeyState& key = Use(guard);
    status_ = lock_failure;
    const bool needed = status_.ok() && !(unchanged && key.newest == nullptr);
    if (needed) {
      status_ = engine_.Write(guard,
                              {key, std::move(record), writer, std::move(charge), this, is_update});
    }
    if (is_update) engine_.Unlock(guard, key);
    return needed && status_.ok() ? Pend(given) : true;
  }

  bool Scan(std::string_view from, Store::Listener& given) override {
    if (!status_.ok()) return true;
    const auto request = std::make_shared<PageRequest>(name_space_, key_, from, *this);
    Guard guard(engine_);
    page_request = request.get();
    engine_.Scan(guard, request);
    return Pend(given);
  }

  bool Withdraw() override {
    Guard guard(engine_);
    if (std::exchange(listener, nullptr) == nullptr) return false;
    unlink();
    if (write) engine_.Disown(guard, *std::exchange(write, std::nullopt));
    if (page_request != nullptr) std::exchange(page_request, nullptr)->owner = nullptr;
    return true;
  }

  bool StopAwaiting() override {
    const Guard guard(engine_);
    if (listener == nullptr) return false;
    unlink();
    if (state_->committed) {
      listener = nullptr;
      return true;
    }
    state_->getters.push_back(*this);
    return false;
  }

 private:
  KeyState& Use(Guard& guard) {
    if (state_ == nullptr) state_ = &engine_.keys(guard).Use(name_space_, key_);
    return *state_;
  }

  bool Pend(Store::Listener& given) {
    listener = &given;
    return false;
  }

  bool Read(Store::Listener& given, bool await) {
    if (!status_.ok()) return true;
    Guard guard(engine_);
    KeyState& key = Use(guard);
    if (!key.committed) {
      engine_.Load(guard, key);
    } else if (record_ = Unexpired(*key.committed); record_.packed || !await) {
      // Now, which spares the destructor the lock.
      engine_.keys(guard).Release(*std::exchange(state_, nullptr));
      return true;
    }
    (await ? key.awaiters : key.getters).push_back(*this);
    return Pend(given);
  }

  StoreEngine& engine_;
  const std::string name_space_;
  KeyState* state_ = nullptr;
  bool locked_ = false;
};

class SqliteStore final : public Store {
 public:
  SqliteStore(std::shared_ptr<Database> database, StoreLimits limits, int64_t last_batch,
              Time first_expiry)
      : engine_(std::move(database), limits, last_batch, first_expiry) {}

  std::unique_ptr<Access> Open(std::string_view name_space, std::string_view key) override {
    return std::make_unique<SqliteAccess>(engine_, name_space, key);
  }

 private:
  StoreEngine engine_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::shared_ptr<Database> database,
                                                 StoreLimits limits) {
  int64_t last_batch = 0;
  Store::Time first_expiry;
  absl::Status read = database->ReadAndWait([&](Connection& db) {
    last_batch = ReadLastBatch(db);
    first_expiry = ReadFirstExpiry(db);
    return absl::OkStatus();
  });
  if (!read.ok()) return read;
  return std::make_shared<SqliteStore>(std::move(database), limits, last_batch, first_expiry);
}

}  // namespace luad::storage
