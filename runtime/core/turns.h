// A queue in which parties take turns, however much each has waiting. Not thread-safe.

#pragma once

#include <unordered_map>

#include "runtime/core/list.h"

namespace luad {

// An item is a ListItem<Turns<Item>>, and may unlink itself. A party is only compared.
template <typename Item>
class Turns {
 public:
  // False may mean only that Pop has yet to find out that the items have left.
  [[nodiscard]] bool empty() const { return order_.empty(); }

  void Push(const void* party, Item& item) {
    Line& line = lines_[party];
    line.party = party;
    line.items.push_back(item);
    if (!line.is_linked()) order_.push_back(line);
  }

  // The oldest item of the party whose turn it is, or null.
  Item* Pop() {
    while (Line* line = PopFront(order_)) {
      Item* item = PopFront(line->items);
      if (line->items.empty()) {
        lines_.erase(lines_.find(line->party));
      } else {
        order_.push_back(*line);
      }
      if (item != nullptr) return item;
    }
    return nullptr;
  }

 private:
  struct Line : ListItem<> {
    const void* party = nullptr;
    List<Item, Turns> items;
  };

  std::unordered_map<const void*, Line> lines_;
  List<Line> order_;
};

}  // namespace luad
