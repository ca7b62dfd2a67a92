// Runs libcurl's transfers on the loop, and keeps their connections for later ones.

#pragma once

#include <curl/curl.h>

#include <list>
#include <map>
#include <string>

#include "luad/http.h"
#include "runtime/core/list.h"
#include "runtime/http/loop.h"
#include "runtime/http/url.h"

namespace luad::http {

// Whenever a transfer starts or ends, libcurl walks all the connections of its multi handle. So
// each multi handle, here a lane, serves only a few transfers to one origin, and a request costs
// the same among ten thousand as among a hundred. For the loop's thread.
class Connections {
 public:
  class Lane;

  class User {
   public:
    // It may call Remove and Add.
    virtual void OnFinished(CURLcode code) = 0;

   protected:
    ~User() = default;
  };

  Connections(Loop& loop, const HttpLimits& limits);
  ~Connections();

  // Starts a transfer. Null if libcurl cannot.
  Lane* Add(CURL* transfer, const Origin& origin, User& user);
  // Ends one, finished or not.
  static void Remove(Lane& lane, CURL* transfer);

 private:
  Loop& loop_;
  const HttpLimits& limits_;
  size_t kept_ = 0;
  // The rules bound the origins.
  std::map<Origin, List<Lane>> with_room_;
  std::list<Lane> lanes_;
};

}  // namespace luad::http
