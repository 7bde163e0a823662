#pragma once

#include <cstddef>
#include <list>
#include <map>

namespace needle {

// Keeps the values that were used last, up to a total of bytes, and always the very last.
template <typename Key, typename Value>
class LruCache {
 public:
  explicit LruCache(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  // Null if it is not kept. It lasts until the next insert().
  const Value* find(const Key& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &entries_.front().value;
  }

  // `bytes` is what the value holds on the heap. A key that is kept already keeps its value.
  void insert(const Key& key, Value value, std::size_t bytes) {
    if (find(key) != nullptr) return;
    bytes += kEntryBytes;
    while (!entries_.empty() && bytes_ + bytes > most_bytes_) {
      bytes_ -= entries_.back().bytes;
      places_.erase(entries_.back().key);
      entries_.pop_back();
    }
    entries_.push_front({key, std::move(value), bytes});
    places_.emplace(key, entries_.begin());
    bytes_ += bytes;
  }

 private:
  struct Entry {
    Key key;
    Value value;
    std::size_t bytes;
  };
  static constexpr std::size_t kEntryBytes =
      sizeof(Entry) + sizeof(Key) + 96;  // with its two nodes

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;  // the latest first
  std::map<Key, typename std::list<Entry>::iterator> places_;
};

}  // namespace needle
