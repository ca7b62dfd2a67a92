// Finds the addresses of names, away from the loop.
//
// libcurl's own resolver starts a thread for every request that misses its cache, and joins that
// thread when the request is cancelled, which would stall all the others. Here a name has one
// lookup at a time, and nothing ever waits for its thread. The rules bound the names, and so the
// threads.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "luad/http.h"
#include "runtime/core/list.h"
#include "runtime/http/loop.h"

namespace luad::http {

// For the loop's thread, except Close.
class Resolver {
 public:
  // It gives up by unlinking itself.
  class Waiter : public ListItem<Waiter> {
   public:
    // The addresses are as CURLOPT_RESOLVE takes them: "127.0.0.1,[::1]".
    virtual void OnResolved(const absl::StatusOr<std::string>& addresses) = 0;

   protected:
    ~Waiter() = default;
  };

  Resolver(Loop& loop, HttpOptions::Lookup lookup);

  // May answer before it returns.
  void Resolve(const std::string& name, Waiter& waiter);

  // From now on, a lookup that ends posts nothing to the loop.
  void Close();

 private:
  struct Entry {
    absl::StatusOr<std::string> addresses;
    Instant expiry;
    bool looking = false;
    List<Waiter, Waiter> waiters;
  };

  // What the lookups' threads share with the resolver, which they may outlive.
  struct Shared {
    HttpOptions::Lookup lookup;
    std::mutex mutex;
    Loop* loop = nullptr;
  };

  void StartLookup(const std::string& name, Entry& entry);
  static void Answer(Entry& entry, absl::StatusOr<std::string> addresses);

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::map<std::string, Entry> entries_;
};

}  // namespace luad::http
