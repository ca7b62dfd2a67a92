#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "luad/limits.h"

namespace luad::server {

// Counts things by namespace.
class Tally {
 public:
  void Add(const std::string& name_space, size_t count = 1) {
    if (count > 0) counts_[name_space] += count;
    total_ += count;
  }

  void Remove(const std::string& name_space, size_t count = 1) {
    if ((counts_[name_space] -= count) == 0) counts_.erase(name_space);
    total_ -= count;
  }

  // Whether `count` more stay within the namespace's share of `limit`.
  [[nodiscard]] bool Fits(const std::string& name_space, size_t limit, NamespaceShare share,
                          size_t count = 1) const {
    const size_t own = Of(name_space);
    return own + count <= share.Of(limit, total_ - own);
  }

  [[nodiscard]] size_t Of(const std::string& name_space) const {
    const auto found = counts_.find(name_space);
    return found != counts_.end() ? found->second : 0;
  }

  [[nodiscard]] size_t total() const { return total_; }

 private:
  std::map<std::string, size_t> counts_;
  size_t total_ = 0;
};

}  // namespace luad::server
