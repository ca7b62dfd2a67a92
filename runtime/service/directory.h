// Which version of a service takes the calls to each name.

#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "runtime/service/caller.h"

namespace luad {

// Thread-safe.
class Directory final : public Switchboard {
 public:
  std::shared_ptr<const Desks> Find(std::string_view name_space, std::string_view name) override;

  // Gives the version that had the name before, or null.
  std::shared_ptr<const Desks> Publish(std::string_view name_space, std::string_view name,
                                       std::shared_ptr<const Desks> desks);
  // Does nothing if another version has the name by now.
  void Withdraw(std::string_view name_space, std::string_view name, const Desks& desks);

 private:
  using Names = absl::flat_hash_map<std::string, std::shared_ptr<const Desks>>;

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Names> by_namespace_;
};

}  // namespace luad
