#include "tests/http/http_server.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <sstream>
#include <system_error>

namespace luad::test {
namespace {

// Without its line break. Nothing at the end of the input.
std::optional<std::string> ReadLine(BIO* connection) {
  std::string line;
  while (!line.ends_with("\r\n")) {
    std::array<char, 1024> part{};
    const int size = BIO_gets(connection, part.data(), part.size());
    if (size <= 0) return std::nullopt;
    line.append(part.data(), size);
  }
  return line.substr(0, line.size() - 2);
}

}  // namespace

std::optional<std::string> HttpExchange::Header(std::string_view name) const {
  const std::string start = std::string(name) + ':';
  for (const std::string& line : headers) {
    if (strncasecmp(line.c_str(), start.c_str(), start.size()) != 0) continue;
    return line.substr(std::min(line.size(), line.find_first_not_of(' ', start.size())));
  }
  return std::nullopt;
}

bool HttpExchange::resumed() const {
  SSL* tls = nullptr;
  BIO_get_ssl(connection_, &tls);
  return tls != nullptr && SSL_session_reused(tls) == 1;
}

void HttpExchange::Reply(int status, std::string_view content,
                         const std::vector<std::string>& lines) {
  std::string head = fmt::format("HTTP/1.1 {} -\r\nContent-Length: {}\r\n", status, content.size());
  for (const std::string& line : lines) head += line + "\r\n";
  head += "\r\n";
  BIO_write(connection_, head.data(), static_cast<int>(head.size()));
  Write(method == "HEAD" ? "" : content);
}

bool HttpExchange::Write(std::string_view bytes) {
  const int size = static_cast<int>(bytes.size());
  return BIO_write(connection_, bytes.data(), size) == size && BIO_flush(connection_) == 1;
}

void HttpExchange::AwaitHangUp() {
  while (ReadLine(connection_)) {
  }
}

bool HttpExchange::Read() {
  std::optional<std::string> line = ReadLine(connection_);
  if (!line) return false;
  std::istringstream(*line) >> method >> target;
  while ((line = ReadLine(connection_)) && !line->empty()) headers.push_back(*line);
  body.resize(std::stoul(Header("Content-Length").value_or("0")));
  const int size = static_cast<int>(body.size());
  return line && (size == 0 || BIO_read(connection_, body.data(), size) == size);
}

HttpServer::HttpServer(Handler handler, const std::optional<Certificate>& certificate)
    : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* general = reinterpret_cast<sockaddr*>(&address);
  const int on = 1;
  if (setsockopt(listener_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      bind(listener_, general, size) != 0 || listen(listener_, SOMAXCONN) != 0 ||
      getsockname(listener_, general, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot listen");
  }
  port_ = ntohs(address.sin_port);
  if (certificate) {
    tls_.reset(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    SSL_CTX_use_cert_and_key(tls_.get(), certificate->x509(), certificate->key(), nullptr, 1);
  }
  acceptor_ = std::thread(&HttpServer::Accept, this);
}

HttpServer::~HttpServer() {
  shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  close(listener_);
  {
    const std::lock_guard lock(mutex_);
    for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
    ending_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::string HttpServer::address() const { return fmt::format("127.0.0.1:{}", port_); }

std::string HttpServer::Url(std::string_view target) const {
  return fmt::format("{}://{}{}", tls_ ? "https" : "http", address(), target);
}

HttpServer::Counts HttpServer::counts() {
  const std::lock_guard lock(mutex_);
  return counts_;
}

bool HttpServer::Await(int Counts::*count, int least) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(60),
                    [&] { return ending_ || counts_.*count >= least; });
  return counts_.*count >= least;
}

void HttpServer::Accept() {
  // The connections' threads inherit this, so a client that has gone is only a failed write.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
  for (int socket = 0; (socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const std::lock_guard lock(mutex_);
    ++counts_.connections;
    threads_.emplace_back(&HttpServer::Serve, this, sockets_.insert(sockets_.end(), socket),
                          counts_.connections);
    changed_.notify_all();
  }
}

void HttpServer::Serve(std::list<int>::iterator socket, int number) {
  BIO* connection = BIO_new_socket(*socket, BIO_NOCLOSE);
  if (tls_) connection = BIO_push(BIO_new_ssl(tls_.get(), /*client=*/0), connection);
  connection = BIO_push(BIO_new(BIO_f_buffer()), connection);
  for (bool open = true; open;) {
    HttpExchange exchange(connection);
    exchange.connection_number = number;
    if (!exchange.Read()) break;
    {
      const std::lock_guard lock(mutex_);
      ++counts_.requests;
    }
    changed_.notify_all();
    handler_(exchange);
    open = exchange.keep_open_;
  }
  BIO_free_all(connection);
  const std::lock_guard lock(mutex_);
  close(*socket);
  sockets_.erase(socket);
  ++counts_.closed;
  changed_.notify_all();
}

}  // namespace luad::test
