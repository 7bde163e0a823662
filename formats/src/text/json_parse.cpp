// Json::parse, as a consumer of nlohmann_json's SAX events.
#include <algorithm>
#include <charconv>
#include <iterator>
#include <set>

#include <nlohmann/json.hpp>

#include "needle/formats/error.h"
#include "needle/formats/json.h"
#include "needle/formats/text/unicode.h"

namespace needle {
namespace {

// Tells the builder how far the parser has read, which SAX events do not.
struct TrackedIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return *at; }
  TrackedIterator& operator++() {
    ++at;
    ++*consumed;
    return *this;
  }
  bool operator==(const TrackedIterator& other) const { return at == other.at; }

  const char* at;
  std::size_t* consumed;
};

class Builder final : public nlohmann::json::json_sax_t {
 public:
  Builder(std::string_view text, std::size_t first_line) : text_(text), first_line_(first_line) {}

  Json build() {
    // The parser would take a zero byte for the end, and ignore the rest.
    if (const std::size_t zero = text_.find('\0'); zero != std::string_view::npos) {
      consumed_ = zero + 1;
      refuse("a zero byte; expected JSON");
    }
    const char* const first = text_.data();
    nlohmann::json::sax_parse(TrackedIterator{first, &consumed_},
                              TrackedIterator{first + text_.size(), &consumed_}, this);
    return std::move(root_);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_integer(number_integer_t value) override {
    return value == 0 ? add(Json::Number{"-0"}) : add(value);  // a plain 0 is unsigned
  }
  bool number_float(number_float_t /*value*/, const string_t& spelling) override {
    std::string neutral = spelling;  // the parser writes the locale's decimal point
    std::ranges::replace(neutral, ',', '.');
    return add(Json::Number{std::move(neutral)});
  }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }  // not in JSON text

  bool start_object(std::size_t /*size*/) override { return open(Json::Object{}); }
  bool start_array(std::size_t /*size*/) override { return open(Json::Array{}); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!open_.back().keys.insert(name).second)
      refuse(fmt::format("the key {} appears twice in one object", Json(name).dump()));
    open_.back().value.as_object().push_back({name, nullptr});
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& token,
                   const nlohmann::json::exception& error) override {
    constexpr int kNumberOverflow = 406;
    if (error.id == kNumberOverflow)
      refuse(fmt::format("number overflow in {:.40}; the limit is about 1.8e308", token));
    // The message is "[id] where - reason; last read: '<any amount of input>'; expected X".
    std::string_view reason = error.what();
    const std::size_t dash = reason.find(" - ");
    reason.remove_prefix(dash != std::string_view::npos ? dash + 3 : reason.find("] ") + 2);
    refuse(fmt::format("not JSON: {:.160}", reason.substr(0, reason.find("; last read"))));
  }

 private:
  struct Container {
    Json value;
    std::set<std::string> keys;
  };

  [[noreturn]] void refuse(std::string_view reason) const {
    const std::size_t last_read = consumed_ > 0 ? consumed_ - 1 : 0;
    fail("{}: {}", describe_position(text_, last_read, first_line_), reason);
  }

  bool add(Json value) {
    if (++values_ > Json::kMaxValues)
      refuse(fmt::format("more than the limit of {} JSON values", Json::kMaxValues));
    if (open_.empty())
      root_ = std::move(value);
    else if (Json& parent = open_.back().value; parent.is_array())
      parent.as_array().push_back(std::move(value));
    else
      parent.as_object().back().value = std::move(value);
    return true;
  }

  bool open(Json empty) {
    if (open_.size() == Json::kMaxDepth)
      refuse(fmt::format("JSON is nested deeper than the limit of {}", Json::kMaxDepth));
    open_.push_back({std::move(empty), {}});
    return true;
  }

  bool close() {
    Json finished = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(finished));
  }

  std::string_view text_;
  std::size_t first_line_;
  std::size_t consumed_ = 0;
  std::size_t values_ = 0;
  std::vector<Container> open_;
  Json root_;
};

}  // namespace

bool Json::mend_surrogates(std::string& text) {
  constexpr std::size_t kEscapeLength = 6;
  constexpr unsigned kHigh = 0xD800;
  constexpr unsigned kLow = 0xDC00;
  // kHigh or kLow for the escape of such a surrogate.
  const auto kind_at = [&](std::size_t at) {
    unsigned unit = 0;
    if (at + kEscapeLength <= text.size() && text.compare(at, 2, "\\u") == 0)
      std::from_chars(&text[at + 2], &text[at + kEscapeLength], unit, 16);
    return unit & 0xFC00;
  };
  bool has_mended = false;
  for (std::size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const unsigned kind = kind_at(at);
    if (kind == kHigh && kind_at(at + kEscapeLength) == kLow) {
      at += kEscapeLength;
    } else if (kind == kHigh || kind == kLow) {
      text.replace(at, kEscapeLength, "\\ufffd");
      has_mended = true;
    }
  }
  return has_mended;
}

Json Json::parse(std::string_view text, std::size_t first_line) {
  return Builder(text, first_line).build();
}

}  // namespace needle
