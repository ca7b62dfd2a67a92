// What stands behind the module `store`: durable values by namespace and key.

#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace luad {

// Any thread may call a Store, and no call waits for a disk or a network. Nothing that it gives has
// expired, and nothing is uncommitted, except by Lock.
class Store {
 public:
  using Time = std::chrono::sys_time<std::chrono::microseconds>;
  static constexpr Time kNoExpiry = Time::max();

  static Time Now() { return std::chrono::floor<Time::duration>(Time::clock::now()); }

  // Tells apart those who take a namespace's turns at the disk. It is only compared.
  using Party = const void*;

  // What a key holds.
  struct Record {
    std::shared_ptr<const std::string> packed = nullptr;  // Null: nothing.
    Time expires = kNoExpiry;

    [[nodiscard]] size_t size() const { return packed ? packed->size() : 0; }
  };

  // A bounded run of keys with their packed values, in the order of their bytes.
  struct Page {
    std::vector<std::pair<std::string, std::string>> rows;
    std::optional<std::string> next;  // Where the next page starts. None after the last.
  };

  // Hears of the end of an operation, on any thread. It must not call the store.
  class Listener {
   public:
    // Asks whether the caller can pay for what has been fetched. If not, the operation fails.
    virtual bool Admit(size_t bytes) = 0;
    virtual void OnDone() = 0;

   protected:
    ~Listener() = default;
  };

  // One caller's use of one key, for one operation at a time. An operation returns true if it has
  // ended already. Otherwise its listener gets OnDone once, unless Withdraw succeeds.
  class Access {
   public:
    // Unlocks the key. No operation may be pending.
    virtual ~Access() = default;

    // Sets record().
    virtual bool Get(Listener& listener) = 0;
    // The same, but only once the key has a value. It misses none, however soon that is deleted.
    virtual bool Await(Listener& listener) = 0;

    // Keeps other writers off the key until Write, and sets record() to what the last writer left,
    // which may yet fail to commit. If it does, so does this Write.
    //
    // Only a call that returns true locks. After OnDone, call it again: a lock that was handed to a
    // caller would be held for as long as that caller is kept from running.
    virtual bool Lock(Listener& listener) = 0;

    // Unlocks the key at once, and ends when `record` is durable. `charge` is kept until then.
    virtual bool Write(Record record, std::shared_ptr<void> charge, Listener& listener) = 0;

    // Sets page() to the keys that start with this one, from `from` on.
    virtual bool Scan(std::string_view from, Listener& listener) = 0;

    // False if it is too late: OnDone has been called or will be. A write may still be made.
    virtual bool Withdraw() = 0;
    // Withdraws an Await if the key is known to have no value, and otherwise makes a Get of it.
    virtual bool StopAwaiting() = 0;

    [[nodiscard]] const std::string& key() const { return key_; }
    // Of the operation that has ended. After an error the access is of no further use.
    [[nodiscard]] const absl::Status& status() const { return status_; }
    [[nodiscard]] const Record& record() const { return record_; }
    [[nodiscard]] const Page& page() const { return page_; }

   protected:
    std::string key_;
    absl::Status status_;
    Record record_;
    Page page_;
  };

  // Every Access must be gone. Finishes the writes that are queued.
  virtual ~Store() = default;

  // If the key is too long, every operation fails.
  virtual std::unique_ptr<Access> Open(std::string_view name_space, Party party,
                                       std::string_view key) = 0;
};

}  // namespace luad
