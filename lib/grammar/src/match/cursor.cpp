#include "match/cursor.h"

namespace needle::grammar {
namespace {

// Keeps those for which `keep`, which may change them, is true. Returns whether there are any.
template <typename Item, typename Keep>
bool retain(std::vector<Item>& items, const Keep& keep) {
  std::size_t kept = 0;
  for (Item& item : items)
    if (keep(item)) items[kept++] = item;
  items.resize(kept);
  return kept > 0;
}

}  // namespace

Cursor::Cursor(const Root& root)
    : rules_(root.rules.get()), calls_(std::get_if<CallList>(&root.start)) {
  if (const auto* rule = std::get_if<RuleId>(&root.start)) {
    if (*rule != kNone) open_.members.push_back({kNone, *rule});
  } else {
    open_.kind = Kind::calls;
    expect("[", Phase::first_call);
  }
}

bool Cursor::step(std::uint8_t byte, bool shortest) {
  switch (phase_) {
    case Phase::string:
    case Phase::key:
    case Phase::tool_name:
      return step_string(byte, shortest);
    case Phase::number:
      return step_number(byte, shortest);
    case Phase::fixed:
      return step_fixed(byte);
    case Phase::value:
      return begin_value(byte, shortest);
    case Phase::first_item:
      return byte == ']' ? close() : prepare_item(shortest) && begin_value(byte, shortest);
    case Phase::after_item:
      return byte == ']' ? close() : byte == ',' && prepare_item(shortest);
    case Phase::first_key:
      return byte == '}' ? close() : byte == '"' && prepare_key(shortest) && step_fixed(byte);
    case Phase::after_member:
      return byte == '}' ? close() : byte == ',' && prepare_key(shortest);
    case Phase::first_call:
      return byte == ']' ? end_calls() : prepare_call(shortest) && step_fixed(byte);
    case Phase::after_call:
      return byte == ']' ? end_calls() : byte == ',' && prepare_call(shortest);
    case Phase::word_end:
    case Phase::done:
      break;
  }
  return false;
}

bool Cursor::is_complete() const {
  if (phase_ != Phase::number || open_.kind != Kind::root) return phase_ == Phase::done;
  return std::ranges::any_of(readings_, [&](const Reading& r) { return can_end_number(r); });
}

bool Cursor::expect(std::string_view text, Phase then) {
  phase_ = Phase::fixed;
  fixed_ = text;
  after_fixed_ = then;
  return true;
}

bool Cursor::step_fixed(std::uint8_t byte) {
  if (byte != static_cast<std::uint8_t>(fixed_[0])) return false;
  fixed_.remove_prefix(1);
  if (!fixed_.empty()) return true;
  phase_ = after_fixed_;
  return phase_ != Phase::word_end || end_value();
}

// Sets the readings to the shapes of type Form that a member allows next and that pass `fits`.
template <typename Form, typename Fits>
bool Cursor::gather(const Fits& fits) {
  readings_.clear();
  records_ = false;
  for (const Member& member : open_.members) {
    const Rule& rule = rules_->rules[member.next];
    for (const ShapeId id : rule.shapes) {
      const Shape& shape = rules_->shapes[id];
      if (shape.as<Form>() == nullptr || !fits(shape, rule)) continue;
      const bool fresh = member.unique && !shape.is_container();
      if (fresh && !has_unseen_value(id)) continue;
      readings_.push_back({shape.as<Strings>(), id, 0, fresh});
    }
    records_ = records_ || member.unique;
  }
  if (open_.members.size() > 1) {
    const auto identity = [](const Reading& r) { return std::pair(r.owner, r.fresh); };
    std::ranges::sort(readings_, {}, identity);
    const auto same = [&](const Reading& a, const Reading& b) {
      return identity(a) == identity(b);
    };
    readings_.erase(std::unique(readings_.begin(), readings_.end(), same), readings_.end());
  }
  return !readings_.empty();
}

bool Cursor::begin_value(std::uint8_t byte, bool shortest) {
  const auto any = [](const Shape& /*shape*/, const Rule& /*rule*/) { return true; };
  if (byte == '{') return open<ObjectShape>(Kind::object, shortest);
  if (byte == '[') return open<ArrayShape>(Kind::array, shortest);
  if (byte == '"') {
    if (!gather<Strings>(any)) return false;
    begin_string();
    phase_ = Phase::string;
    return true;
  }
  if (byte == '-' || (byte >= '0' && byte <= '9')) {
    number_ = {};
    phase_ = Phase::number;
    return gather<Numbers>(any) && step_number(byte, shortest);
  }
  const auto starts_so = [byte](const Shape& shape, const Rule& /*rule*/) {
    return shape.as<Word>()->text.starts_with(static_cast<char>(byte));
  };
  if (!gather<Word>(starts_so)) return false;
  const std::string_view word = form<Word>(readings_[0].owner).text;
  if (records_) text_ = name_of(word);
  return expect(word.substr(1), Phase::word_end);
}

template <typename Form>
bool Cursor::open(Kind kind, bool shortest) {
  const bool minimal = only_required(shortest);
  if (!gather<Form>([minimal](const Shape& shape, const Rule& rule) {
        return !minimal || shape.depth == rule.depth;
      }))
    return false;
  const std::uint32_t depth = open_.depth + 1;
  open_ = {.kind = kind, .depth = depth, .outer = std::make_shared<Container>(std::move(open_))};
  for (const Reading& reading : readings_) {
    Member& member = open_.members.emplace_back(Member{reading.owner});
    if constexpr (std::is_same_v<Form, ObjectShape>)
      member.missing = form<Form>(member.shape).required_count;
    else
      member.unique = form<Form>(member.shape).unique;
  }
  phase_ = kind == Kind::object ? Phase::first_key : Phase::first_item;
  return true;
}

bool Cursor::close() {
  readings_.clear();
  for (const Member& member : open_.members) {
    const Counts count = open_.kind == Kind::object ? form<ObjectShape>(member.shape).count
                                                    : form<ArrayShape>(member.shape).count;
    if (member.missing == 0 && open_.count >= count.least)
      readings_.push_back({nullptr, member.shape, 0, false});
  }
  if (readings_.empty()) return false;
  const std::shared_ptr<const Container> outer = std::move(open_.outer);
  open_ = *outer;
  records_ = false;
  return end_value();
}

// The readings are now the shapes that the finished value has, in rising order.
bool Cursor::end_value() {
  const bool repeats = records_ && has_seen(text_);
  if (records_ && !repeats) mark_seen(text_);
  if (open_.members.size() > 1) {
    retain(open_.members, [&](const Member& member) {
      const auto is_read = [&](ShapeId shape) {
        return std::ranges::binary_search(readings_, shape, {}, &Reading::owner);
      };
      return !(repeats && member.unique) &&
             std::ranges::any_of(rules_->rules[member.next].shapes, is_read);
    });
  }
  ++open_.count;
  if (open_.kind == Kind::calls) return expect("}", Phase::after_call);
  phase_ = open_.kind == Kind::root    ? Phase::done
           : open_.kind == Kind::array ? Phase::after_item
                                       : Phase::after_member;
  return true;
}

bool Cursor::prepare_item(bool shortest) {
  phase_ = Phase::value;
  return retain(open_.members, [&](Member& member) {
    const auto& array = form<ArrayShape>(member.shape);
    if (open_.count >= (only_required(shortest) ? array.count.least : array.count.most))
      return false;
    member.next = array.item(open_.count);
    return std::ranges::any_of(rules_->rules[member.next].shapes,
                               [&](ShapeId id) { return !member.unique || has_unseen_value(id); });
  });
}

bool Cursor::prepare_key(bool shortest) {
  records_ = true;
  begin_string();
  readings_.clear();
  for (std::uint32_t i = 0; i < open_.members.size(); ++i) {
    const Member& member = open_.members[i];
    const auto& object = form<ObjectShape>(member.shape);
    const Strings* keys = &object.keys;
    if (only_required(shortest) && member.missing == 0 && open_.count < object.count.least)
      keys = &object.shallow_keys;
    else if (only_required(shortest) || open_.count + member.missing == object.count.most)
      keys = &object.required_keys;
    if (!keys->is_empty() && keys->can_finish({}, taken_)) readings_.push_back({keys, i, 0, true});
  }
  return !readings_.empty() && expect("\"", Phase::key);
}

bool Cursor::end_key() {
  for (std::size_t i = 0; i < readings_.size(); ++i) {
    const Reading& reading = readings_[i];
    Member& member = open_.members[i] = open_.members[reading.owner];
    const auto& field =
        form<ObjectShape>(member.shape).fields[reading.strings->dfa().label(reading.state)];
    member.next = field.value;
    if (field.required) --member.missing;
  }
  open_.members.resize(readings_.size());
  mark_seen(text_);
  return expect(":", Phase::value);
}

bool Cursor::prepare_call(bool shortest) {
  if (open_.count >= (shortest ? calls_->count.least : calls_->count.most)) return false;
  records_ = false;
  begin_string();
  readings_ = {{&calls_->names, 0, 0, false}};
  return expect(R"({"name":")", Phase::tool_name);
}

bool Cursor::end_calls() {
  phase_ = Phase::done;
  return open_.count >= calls_->count.least;
}

}  // namespace needle::grammar
