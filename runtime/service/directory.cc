#include "runtime/service/directory.h"

namespace luad {
namespace {

// Debian's Abseil has a string_view of its own.
absl::string_view Key(std::string_view name) { return {name.data(), name.size()}; }

}  // namespace

std::shared_ptr<const Desks> Directory::Find(std::string_view name_space, std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto names = by_namespace_.find(Key(name_space));
  if (names == by_namespace_.end()) return nullptr;
  const auto found = names->second.find(Key(name));
  return found != names->second.end() ? found->second : nullptr;
}

std::shared_ptr<const Desks> Directory::Publish(std::string_view name_space, std::string_view name,
                                                std::shared_ptr<const Desks> desks) {
  const std::lock_guard lock(mutex_);
  return std::exchange(by_namespace_[Key(name_space)][Key(name)], std::move(desks));
}

void Directory::Withdraw(std::string_view name_space, std::string_view name, const Desks& desks) {
  const std::lock_guard lock(mutex_);
  Names& names = by_namespace_[Key(name_space)];
  if (const auto found = names.find(Key(name));
      found != names.end() && found->second.get() == &desks) {
    names.erase(found);
  }
}

}  // namespace luad
