#include "match/cursor.h"

namespace needle::grammar {
namespace {

// A name or a listed value has no need of \u0061 for "a". These are what JSON writers do escape.
constexpr auto kWorthEscaping = std::to_array<CharRange>({
    {0, 0x1F},
    {'"', '"'},
    {'&', '\''},
    {'/', '/'},
    {'<', '>'},
    {'\\', '\\'},
    {0x7F, schema::kLastChar},
});

// Digits other than zero come first, since they soonest lead to a new value.
constexpr std::string_view kNumberBytes = "1234567890.-e";

}  // namespace

void Cursor::begin_string() {
  text_.clear();
  length_ = 0;
  taken_ = Seen::Run(records_ ? open_.seen.get() : nullptr);
}

bool Cursor::can_take(const Reading& reading, bool shortest) const {
  const auto can_be = [&](CharRange chars) {
    return !chars.is_empty() &&
           reading.strings->can_continue({reading.state, length_}, chars,
                                         reading.fresh ? taken_ : Seen::Run(), shortest);
  };
  const bool restricts_escapes = char_.is_escaped() && reading.strings->is_literal();
  return std::ranges::any_of(char_.possible(), [&](CharRange chars) {
    if (!restricts_escapes) return can_be(chars);
    return std::ranges::any_of(kWorthEscaping,
                               [&](CharRange worthy) { return can_be(chars.overlap(worthy)); });
  });
}

bool Cursor::step_string(std::uint8_t byte, bool shortest) {
  if (byte == '"' && char_.is_whole()) return end_string();
  if (!char_.push(byte)) return false;
  std::erase_if(readings_, [&](const Reading& reading) { return !can_take(reading, shortest); });
  if (readings_.empty() || !char_.is_whole()) return !readings_.empty();

  const char32_t c = char_.value();
  for (Reading& reading : readings_) reading.state = reading.strings->dfa().next(reading.state, c);
  if (records_) text_ += c;
  taken_ = taken_.narrowed(length_++, c);
  return true;
}

bool Cursor::end_string() {
  std::erase_if(readings_, [&](const Reading& reading) {
    return !reading.strings->can_end({reading.state, length_}) ||
           (reading.fresh && taken_.has_prefix_itself(length_));
  });
  if (readings_.empty()) return false;
  if (phase_ == Phase::key) return end_key();
  if (phase_ == Phase::string) return end_value();
  open_.members = {{kNone, readings_[0].strings->dfa().label(readings_[0].state)}};
  return expect(R"(,"arguments":)", Phase::value);
}

std::span<const Cursor::Reading> Cursor::string_readings() const {
  return is_in_string() && char_.is_whole() ? readings_ : std::span<const Reading>();
}

bool Cursor::can_end_number(const Reading& reading) const {
  return form<Numbers>(reading.owner).can_end(number_) &&
         !(reading.fresh && has_seen(name_of(number_.value().canonical())));
}

bool Cursor::step_number(std::uint8_t byte, bool shortest) {
  const auto can_end = [&](const Reading& reading) { return can_end_number(reading); };
  if (byte == ',' || byte == ']' || byte == '}') {
    std::erase_if(readings_, std::not_fn(can_end));
    if (readings_.empty()) return false;
    if (records_) text_ = name_of(number_.value().canonical());
    return end_value() && step(byte, shortest);
  }
  if (shortest && std::ranges::any_of(readings_, can_end)) return false;
  if (!number_.push(static_cast<char>(byte))) return false;
  std::erase_if(readings_, [&](const Reading& reading) {
    const auto& numbers = form<Numbers>(reading.owner);
    return !(reading.fresh ? has_unseen_number(numbers, number_) : numbers.can_finish(number_));
  });
  return !readings_.empty();
}

bool Cursor::has_unseen_value(ShapeId id) const {
  const Shape& shape = rules_->shapes[id];
  if (const auto* word = shape.as<Word>()) return !has_seen(name_of(word->text));
  if (const auto* strings = shape.as<Strings>())
    return strings->can_finish({}, Seen::Run(open_.seen.get()));
  if (const auto* numbers = shape.as<Numbers>()) return has_unseen_number(*numbers, {});
  return true;
}

// A depth-first search. It enters only prefixes that can be finished, so it backtracks only over
// values that were already seen.
bool Cursor::has_unseen_number(const Numbers& numbers, const NumberText& start) const {
  if (!numbers.can_finish(start)) return false;
  if (numbers.can_end(start) && !has_seen(name_of(start.value().canonical()))) return true;
  if (const std::optional<Decimal> only = numbers.only_value())
    return !has_seen(name_of(only->canonical()));
  return std::ranges::any_of(kNumberBytes, [&](char byte) {
    NumberText longer = start;
    return longer.push(byte) && has_unseen_number(numbers, longer);
  });
}

// Numbers and words share the set of seen values with strings. A first character outside Unicode
// keeps them apart.
std::u32string Cursor::name_of(std::string_view scalar) {
  std::u32string name(1, schema::kLastChar + 1);
  return name.append(scalar.begin(), scalar.end());
}

void Cursor::mark_seen(std::u32string_view text) {
  if (open_.seen.use_count() != 1)
    open_.seen = open_.seen ? std::make_shared<Seen>(*open_.seen) : std::make_shared<Seen>();
  open_.seen->insert(text);
  taken_ = {};
}

ByteSet Cursor::likely_bytes() const {
  static constexpr ByteSet kValueStarts("\"{[]-0123456789tfn");
  static constexpr ByteSet kInNumber("0123456789.eE+-,]}");
  static constexpr ByteSet kInEscape("\"\\/bfnrtu0123456789acdeABCDEF");
  static constexpr ByteSet kPunctuation("\"{,]}");
  static constexpr ByteSet kQuoteOrEscape("\"\\");

  if (phase_ == Phase::fixed) return ByteSet(fixed_.substr(0, 1));
  if (phase_ == Phase::value || phase_ == Phase::first_item) return kValueStarts;
  if (phase_ == Phase::number) return kInNumber;
  if (!is_in_string()) return kPunctuation;

  ByteSet bytes;
  if (!char_.is_whole()) {
    bytes.insert(0x80, 0xBF);
    return char_.awaits_utf8() ? bytes : kInEscape;
  }
  bytes = kQuoteOrEscape;
  for (const Reading& reading : readings_) {
    for (const Dfa::Edge& edge : reading.strings->dfa().edges(reading.state)) {
      const CharRange ascii = edge.chars.overlap({' ', 0x7F});
      bytes.insert(ascii.first, ascii.last);
      if (edge.chars.last <= 0x7F) continue;
      bytes.insert(0xC2, 0xF4);
      break;
    }
  }
  return bytes;
}

}  // namespace needle::grammar
