// Runs libcurl's transfers on the loop, and keeps their connections for later ones.

#pragma once

#include <curl/curl.h>

#include <list>
#include <map>

#include "luad/http.h"
#include "runtime/core/list.h"
#include "runtime/http/loop.h"
#include "runtime/http/owned.h"
#include "runtime/http/places.h"
#include "runtime/http/url.h"

namespace luad::http {

// Whenever a transfer starts or ends, libcurl walks all the connections in its cache. So each
// cache, here a lane, serves only a few transfers to one origin, and a request costs the same among
// ten thousand as among a hundred. A lane is a share handle, because a multi handle would take
// descriptors of its own. For the loop's thread.
class Connections final : private Loop::Watcher {
 public:
  class Lane;

  class User {
   public:
    // It may call Add, and Remove for its own transfer.
    virtual void OnFinished(CURLcode code) = 0;

   protected:
    ~User() = default;
  };

  Connections(Loop& loop, Places& kept, Duration keep_alive);
  ~Connections();

  // Starts a transfer, which shares connections only with those of the same `owner`. That may be
  // null. If its connection takes a new place among the kept ones, that counts for `payer`. Gives
  // null if libcurl cannot start it.
  Lane* Add(CURL* transfer, const Script* owner, size_t payer, const Origin& origin, User& user);
  // Ends one, finished or not.
  static void Remove(Lane& lane, CURL* transfer);
  // Closes the connections of an owner whose transfers have all ended.
  void Close(const Script* owner);

 private:
  struct Lanes {
    List<Lane> with_room;
    std::list<Lane> all;
  };

  static int OnSocketChange(CURL* transfer, curl_socket_t socket, int what, void* self,
                            void* socket_data);
  static int OnTimerChange(CURLM* multi, long milliseconds, void* self);
  void OnReady(int socket, uint32_t events) override;
  void OnTimer() { Act(CURL_SOCKET_TIMEOUT, 0); }
  void Act(curl_socket_t socket, int readiness);

  Loop& loop_;
  Places::Part kept_;
  const Duration keep_alive_;
  MethodTimer<Connections, &Connections::OnTimer> timer_{*this};
  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
  // The rules bound the origins.
  std::map<const Script*, std::map<Origin, Lanes>> lanes_;
};

}  // namespace luad::http
