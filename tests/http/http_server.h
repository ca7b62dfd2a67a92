// A small HTTP/1.1 server on loopback, whose answers a test decides:
//
//   HttpServer server([](HttpExchange& exchange) { exchange.Reply(200, exchange.target); });
//   Daemon daemon({.flags = {"--allow-http", server.address()}});
//   daemon.Luactl({"eval", "http.get(...).body", server.Url("/hello")});

#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/support/certificates.h"

struct bio_st;
struct ssl_ctx_st;

namespace luad::test {

// One request, and the means to answer it.
class HttpExchange {
 public:
  std::string method;
  std::string target;                // The path with its query.
  std::vector<std::string> headers;  // Whole lines, as they came: "Accept: */*".
  std::string body;
  int connection_number = 0;  // From 1, in the order in which they came.

  // Whether the connection has resumed a TLS session.
  [[nodiscard]] bool resumed() const;

  // The value of the first header with this name, in any case.
  [[nodiscard]] std::optional<std::string> Header(std::string_view name) const;

  // Sends a whole response. `lines` are its headers besides Content-Length.
  void Reply(int status, std::string_view content = {}, const std::vector<std::string>& lines = {});
  // Sends bytes as they are. False if the client has gone.
  bool Write(std::string_view bytes);
  // Returns when the client hangs up or the server ends.
  void AwaitHangUp();
  // Hangs up once the handler has returned. Otherwise the connection serves the next request.
  void Close() { keep_open_ = false; }

 private:
  friend class HttpServer;
  explicit HttpExchange(bio_st* connection) : connection_(connection) {}
  bool Read();

  bio_st* connection_;
  bool keep_open_ = true;
};

class HttpServer {
 public:
  // Each connection has a thread, so a handler may block, and may run beside itself.
  using Handler = std::function<void(HttpExchange&)>;

  // Listens on a free port of 127.0.0.1, with TLS if it is given a certificate.
  explicit HttpServer(Handler handler, const std::optional<Certificate>& certificate = {});
  // Hangs up on every client, and waits for the handlers.
  ~HttpServer();

  [[nodiscard]] int port() const { return port_; }
  // "127.0.0.1:PORT", as --allow-http takes it.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::string Url(std::string_view target = "") const;

  struct Counts {
    int connections = 0;
    int closed = 0;
    int requests = 0;  // Counted before the handler runs.
  };

  Counts counts();
  // Waits until a count has reached `least`. False if that takes very long, or the server ends.
  bool Await(int Counts::*count, int least);

 private:
  void Accept();
  void Serve(std::list<int>::iterator socket, int number);

  const Handler handler_;
  std::shared_ptr<ssl_ctx_st> tls_;
  int listener_;
  int port_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  Counts counts_;
  std::list<int> sockets_;
  bool ending_ = false;
  std::vector<std::thread> threads_;
  std::thread acceptor_;
};

}  // namespace luad::test
