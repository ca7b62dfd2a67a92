#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace luad::server {

// Counts things by namespace.
class Tally {
 public:
  void Add(const std::string& name_space) {
    ++counts_[name_space];
    ++total_;
  }

  void Remove(const std::string& name_space) {
    if (--counts_[name_space] == 0) counts_.erase(name_space);
    --total_;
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
