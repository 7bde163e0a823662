// What the project takes from PCRE2: matching with lookaround, and Unicode's tables.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "needle/grammar/schema/regex.h"

namespace needle::schema {

class Pattern {
 public:
  enum class Use { thorough, bounded };  // for search(), or for search_within()

  // An ECMAScript pattern. One that cannot be read is an Error.
  explicit Pattern(std::string_view source, Use use = Use::thorough);

  // Whether it matches anywhere in `text`. Empty if finding out would take too long.
  std::optional<bool> search(std::string_view text) const;

  // The same, in so many steps of backtracking at most.
  std::optional<bool> search_within(std::string_view text, std::size_t steps) const;

  const std::string& source() const { return source_; }
  const Regex& syntax() const { return syntax_; }
  std::uint64_t items() const { return items_; }  // as kMaxPatternItems counts them

 private:
  std::optional<bool> match(std::string_view text, std::size_t steps, Use use) const;

  std::string source_;
  Regex syntax_;
  std::uint64_t items_;
  std::shared_ptr<void> code_;
};

// The characters of \p{name}.
std::optional<CharSet> unicode_property(std::string_view name);

}  // namespace needle::schema
