#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace needle::grammar {

// Numbers the distinct lists that it is given, from 0. An automaton under construction knows each
// of its states as such a list.
class StateTable {
 public:
  using Key = std::vector<std::uint32_t>;

  std::uint32_t number_of(const Key& key) {
    const auto [entry, is_new] = numbers_.try_emplace(key, size());
    if (is_new) keys_.push_back(&entry->first);
    return entry->second;
  }

  std::uint32_t size() const { return static_cast<std::uint32_t>(keys_.size()); }
  // Stays valid as others are added.
  const Key& operator[](std::size_t number) const { return *keys_[number]; }

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const {
      return std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(std::uint32_t)});
    }
  };

  std::unordered_map<Key, std::uint32_t, Hash> numbers_;
  std::vector<const Key*> keys_;
};

}  // namespace needle::grammar
