// Runs libcurl's transfers on the loop, and keeps their connections for later ones.

#pragma once

#include <curl/curl.h>

#include <list>
#include <map>

#include "luad/http.h"
#include "runtime/core/list.h"
#include "runtime/http/loop.h"
#include "runtime/http/owned.h"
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

  Connections(Loop& loop, const HttpLimits& limits);
  ~Connections();

  // Starts a transfer, which shares connections only with those of the same `owner`. That may be
  // null. Gives null if libcurl cannot start it.
  Lane* Add(CURL* transfer, const Script* owner, const Origin& origin, User& user);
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
  const HttpLimits& limits_;
  size_t kept_ = 0;
  MethodTimer<Connections, &Connections::OnTimer> timer_{*this};
  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
  // The rules bound the origins.
  std::map<const Script*, std::map<Origin, Lanes>> lanes_;
};

}  // namespace luad::http
