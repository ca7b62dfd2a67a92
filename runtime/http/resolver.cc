#include "runtime/http/resolver.h"

#include <netdb.h>

#include <array>
#include <system_error>

#include "runtime/http/owned.h"

namespace luad::http {
namespace {

// The system's resolver does not tell how long an answer holds.
constexpr Duration kAnswerLifetime = std::chrono::seconds(30);

absl::StatusOr<std::vector<std::string>> SystemLookup(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &first); error != 0) {
    return absl::UnavailableError(gai_strerror(error));
  }
  const Owned<addrinfo, freeaddrinfo> owner(first);
  std::vector<std::string> addresses;
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  return addresses;
}

absl::StatusOr<std::string> Join(const absl::StatusOr<std::vector<std::string>>& addresses) {
  if (!addresses.ok()) return addresses.status();
  std::string list;
  for (const std::string& address : *addresses) {
    // libcurl would refuse the whole list for one address with a zone.
    if (address.find('%') != std::string::npos) continue;
    if (!list.empty()) list += ',';
    list += address.find(':') == std::string::npos ? address : '[' + address + ']';
  }
  if (list.empty()) return absl::UnavailableError("it has no address");
  return list;
}

}  // namespace

Resolver::Resolver(Loop& loop, HttpOptions::Lookup lookup) {
  shared_->lookup = lookup ? std::move(lookup) : SystemLookup;
  shared_->loop = &loop;
}

void Resolver::Resolve(const std::string& name, Waiter& waiter) {
  Entry& entry = entries_[name];
  if (entry.addresses.ok() && Now() < entry.expiry) return waiter.OnResolved(entry.addresses);
  entry.waiters.push_back(waiter);
  if (!std::exchange(entry.looking, true)) StartLookup(name, entry);
}

void Resolver::Close() {
  const std::lock_guard lock(shared_->mutex);
  shared_->loop = nullptr;
}

void Resolver::StartLookup(const std::string& name, Entry& entry) {
  try {
    std::thread([shared = shared_, name, &entry] {
      absl::StatusOr<std::string> addresses = Join(shared->lookup(name));
      const std::lock_guard lock(shared->mutex);
      if (shared->loop == nullptr) return;
      shared->loop->mailbox().PostCall(
          [&entry, addresses = std::move(addresses)] { Answer(entry, addresses); });
    }).detach();
  } catch (const std::system_error& error) {
    Answer(entry, absl::UnavailableError(error.what()));
  }
}

void Resolver::Answer(Entry& entry, absl::StatusOr<std::string> addresses) {
  entry.addresses = std::move(addresses);
  entry.expiry = Now() + kAnswerLifetime;
  entry.looking = false;
  while (Waiter* waiter = PopFront(entry.waiters)) waiter->OnResolved(entry.addresses);
}

}  // namespace luad::http
