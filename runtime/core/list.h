// Lists whose items carry their own links, so that joining or leaving one never allocates.

#pragma once

#include <boost/intrusive/list.hpp>

namespace luad {

// The base of an item. `Tag` tells several such bases apart. An item can unlink() itself, and does
// when it is destroyed.
template <typename Tag = void>
using ListItem =
    boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <typename T, typename Tag = void>
using List = boost::intrusive::list<T, boost::intrusive::base_hook<ListItem<Tag>>,
                                    boost::intrusive::constant_time_size<false>>;

// Unlinks and returns the first item, or null.
template <typename L>
typename L::pointer PopFront(L& list) {
  if (list.empty()) return nullptr;
  typename L::pointer front = &list.front();
  list.pop_front();
  return front;
}

// The item after `item`, or null.
template <typename L>
typename L::pointer NextOf(L& list, typename L::reference item) {
  const auto next = std::next(list.iterator_to(item));
  return next == list.end() ? nullptr : &*next;
}

}  // namespace luad
