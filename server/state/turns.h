#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <utility>

namespace luad::server {

// Work that namespaces take turns at, each in its own order. It has no lock of its own.
class Turns {
 public:
  using Work = std::function<void()>;

  struct Turn {
    std::string name_space;
    Work work;
  };

  // A namespace has at most this many turns that are taken and have not ended.
  explicit Turns(size_t at_once) : at_once_(at_once) {}

  void Add(const std::string& name_space, Work work) {
    const auto line = lines_.try_emplace(name_space).first;
    line->second.waiting.push_back(std::move(work));
    Offer(line);
  }

  [[nodiscard]] bool ready() const { return !ready_.empty(); }

  // Only when ready(). End must follow.
  Turn Take() {
    const Lines::iterator line = ready_.front();
    ready_.pop_front();
    Turn turn = {line->first, std::move(line->second.waiting.front())};
    line->second.waiting.pop_front();
    line->second.offered = false;
    ++line->second.taken;
    Offer(line);
    return turn;
  }

  void End(const std::string& name_space) {
    const auto line = lines_.find(name_space);
    if (--line->second.taken == 0 && line->second.waiting.empty()) {
      lines_.erase(line);
    } else {
      Offer(line);
    }
  }

 private:
  struct Line {
    std::deque<Work> waiting;
    size_t taken = 0;
    bool offered = false;  // It is in `ready_`.
  };
  using Lines = std::map<std::string, Line>;

  void Offer(Lines::iterator place) {
    Line& line = place->second;
    if (line.offered || line.waiting.empty() || line.taken == at_once_) return;
    line.offered = true;
    ready_.push_back(place);
  }

  const size_t at_once_;
  Lines lines_;
  std::deque<Lines::iterator> ready_;
};

}  // namespace luad::server
