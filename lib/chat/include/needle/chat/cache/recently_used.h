#pragma once

#include <cstddef>
#include <list>
#include <map>

namespace needle {

// Keeps the values that were used last, up to a total cost, and always the very last.
template <typename Key, typename Value>
class RecentlyUsed {
 public:
  explicit RecentlyUsed(std::size_t most_cost) : most_cost_(most_cost) {}

  // The value for `key`, from make() unless it is kept. It lasts until the next call.
  template <typename Make>
  const Value& get(const Key& key, std::size_t cost, Make make) {
    if (const auto found = places_.find(key); found != places_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return entries_.front().value;
    }
    while (!entries_.empty() && cost_ + cost > most_cost_) {
      cost_ -= entries_.back().cost;
      places_.erase(entries_.back().key);
      entries_.pop_back();
    }
    entries_.push_front({key, make(), cost});
    places_.emplace(key, entries_.begin());
    cost_ += cost;
    return entries_.front().value;
  }

 private:
  struct Entry {
    Key key;
    Value value;
    std::size_t cost;
  };

  std::size_t most_cost_;
  std::size_t cost_ = 0;
  std::list<Entry> entries_;  // the latest first
  std::map<Key, typename std::list<Entry>::iterator> places_;
};

}  // namespace needle
