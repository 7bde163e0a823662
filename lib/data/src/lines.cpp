#include "needle/data/lines.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/validator.h"
#include "needle/guard/guard.h"
#include "values.h"

namespace needle::data {
namespace {

using Kind = Template::Kind;

// The most tries at one thing, before it is taken to be impossible or used up.
constexpr std::size_t kTries = 300;

struct Draft {
  std::string query;
  Json::Array answers;
  std::vector<std::string> reasons;
  const Section* section = nullptr;  // null unless it is one of the file's sentences as it stands
  std::size_t line = 0;

  // As the published models reason, but briefly: it quotes only words that differ from their value.
  std::string reasoning() const {
    std::string tools;
    for (const Json& call : answers)
      tools += (tools.empty() ? "use " : ", ") + call.at("name").as_string();
    return fmt::format("{}{}{}.", tools, tools.empty() || reasons.empty() ? "" : "; ",
                       fmt::join(reasons, "; "));
  }
};

// What one line is drawn in.
struct Scene {
  const SentenceFile& file;
  Random& random;
  bool is_english;
  std::optional<std::chrono::sys_days> today;  // if the model will be told it

  std::string system() const { return today ? with_date_entry("", *today) : ""; }
};

std::string single_spaced(std::string_view text) {
  std::string out;
  for (const char c : trimmed(text)) {
    if (out.ends_with(' ') && (c == ' ' || c == ',')) out.pop_back();
    out += c;
  }
  return out;
}

std::string shown(const Json& value) {
  return value.is_string() ? "'" + value.as_string() + "'" : value.dump();
}

// One random way through a sentence. Each value is drawn first, and then put into words.
class Expansion {
 public:
  // With `is_plain`, optional parts at its start, such as [please], are left out.
  Expansion(const Scene& scene, const Section& section, bool is_plain = false)
      : scene_(scene),
        section_(section),
        arguments_(section.tool != nullptr ? arguments_of(*section.tool) : std::vector<Argument>()),
        is_plain_(is_plain) {}

  // Empty if this way is too long, as one through a rule that uses itself may be.
  std::optional<Draft> of(const Template& sentence) {
    std::string text;
    add(sentence, text, 0);
    if (work_ > kMostWork || trimmed(text).empty()) return std::nullopt;
    if (section_.tool == nullptr) return Draft{single_spaced(text), {}, {"no tool fits"}};

    Json values = Json::Object();
    std::vector<std::string> reasons;
    for (const Argument& argument : arguments_) {
      if (const auto slot = slots_.find(argument.name); slot != slots_.end()) {
        const auto& [value, words] = slot->second;
        values.set(argument.name, value);
        if (words != (value.is_string() ? value.as_string() : value.dump()))
          reasons.push_back(fmt::format("'{}' -> {} {}", words, argument.name, shown(value)));
      } else if (const Json* fixed = section_.fixed.find(argument.name)) {
        values.set(argument.name, *fixed);
      }
    }
    return Draft{single_spaced(text),
                 {Json::Object{{"name", section_.tool->name}, {"arguments", std::move(values)}}},
                 reasons};
  }

  // An Error for a slot, a value or a rule that is wrong, even on a way that is seldom taken.
  void check_names(const Template& sentence) {
    for (const auto& [name, value] : section_.fixed.as_object()) schema_of(name);
    std::set<std::string> seen;
    for (std::vector<const Template*> left{&sentence}; !left.empty();) {
      const Template& part = *left.back();
      left.pop_back();
      for (const Template& inner : part.parts) left.push_back(&inner);
      if (part.kind == Kind::rule && seen.insert(part.text).second)
        left.push_back(&rule_named(part.text));
      if (part.kind == Kind::slot) check_values(part);
    }
  }

 private:
  static constexpr std::size_t kMostWork = 4096;  // in parts visited and bytes written

  void add(const Template& part, std::string& text, std::size_t depth) {
    work_ += 1 + part.text.size() + (depth > 4 * Template::kMaxDepth ? kMostWork : 0);
    if (work_ > kMostWork) return;
    if (part.kind == Kind::text) {
      text += part.text;
    } else if (part.kind == Kind::rule) {
      add(rule_named(part.text), text, depth + 1);
    } else if (part.kind == Kind::slot) {
      if (!slots_.contains(part.text)) slots_.emplace(part.text, draw(part, depth));
      text += slots_.at(part.text).words;
    } else if (part.kind == Kind::choice) {
      const bool is_left_out =
          is_plain_ && depth > 0 && trimmed(text).empty() && part.parts.back().parts.empty();
      if (!is_left_out) add(scene_.random.pick(part.parts), text, depth + 1);
    } else {
      std::vector<const Template*> order;
      for (const Template& inner :
           std::span(part.parts).first(std::min(part.parts.size(), kMostWork)))
        order.push_back(&inner);
      for (std::size_t i = 0; i < order.size(); ++i) {
        if (part.kind == Kind::any_order)
          std::swap(order[i], order[i + scene_.random.below(order.size() - i)]);
        add(*order[i], text, depth + 1);
        if (part.kind == Kind::any_order) text += ' ';
      }
    }
  }

  const Template& rule_named(const std::string& name) const {
    const auto rule = scene_.file.rules.find(name);
    if (rule == scene_.file.rules.end()) fail("<{:.60}> is not under [rules]", name);
    return rule->second;
  }

  Json schema_of(const std::string& name) const {
    if (section_.tool == nullptr) return Json::Object{{"type", "string"}};
    const auto argument = std::ranges::find(arguments_, name, &Argument::name);
    if (argument == arguments_.end())
      fail("{} has no argument '{:.60}'", section_.tool->name, name);
    return resolved(*argument->schema, section_.tool->parameters);
  }

  // Null if the file has none for the slot.
  const std::vector<ListedValue>* list_for(const Template& slot) const {
    const auto& lists = scene_.file.values;
    auto list =
        lists.find((section_.tool != nullptr ? section_.tool->name : "decline") + "." + slot.list);
    if (list == lists.end()) list = lists.find(slot.list);
    return list != lists.end() ? &list->second : nullptr;
  }

  ValueDrawer drawer() const {
    return {scene_.random, section_.tool != nullptr ? section_.tool->parameters : section_.fixed,
            scene_.is_english, scene_.today.value_or(std::chrono::sys_days())};
  }

  void check_values(const Template& slot) {
    const std::vector<ListedValue>* list = list_for(slot);
    draw(slot, 0);
    if (list == nullptr) return;
    Json schema = schema_of(slot.text);
    for (const char* key : {"$defs", "definitions"})
      if (const Json* definitions = drawer().root.find(key)) schema.set(key, *definitions);
    const Validator validator(schema);
    for (const ListedValue& listed : *list) {
      work_ = 0;
      const Drawn drawn = say(listed, schema, 0);
      if (const auto violation =
              listed.range.is_null() ? validator.validate(drawn.value) : std::nullopt)
        fail("the value '{:.60}' does not fit {}: {}", drawn.words, slot.text, violation->message);
    }
  }

  Drawn draw(const Template& slot, std::size_t depth) {
    const Json schema = schema_of(slot.text);
    if (const std::vector<ListedValue>* list = list_for(slot))
      return say(scene_.random.pick(*list), schema, depth);
    if (const std::optional<Json> range = range_in(slot.list))
      return say({.range = *range}, schema, depth);
    if (std::optional<Drawn> drawn = slot.list == slot.text ? drawer().draw(schema) : std::nullopt)
      return *drawn;
    fail(
        "{{{0:.60}}} needs a line under [values], such as `{0:.60} = this | that` or `{0:.60} = "
        "yes -> true | no -> false`",
        slot.list);
  }

  // A listed value is read as JSON, unless the argument is text. For an array it may be one item.
  Drawn say(const ListedValue& listed, const Json& schema, std::size_t depth) {
    const Json* items = has_type(schema, "array") ? schema.find("items") : nullptr;
    const Json item = items != nullptr ? resolved(*items, drawer().root) : schema;
    const Json* options = item.find("enum");
    const bool is_text =
        has_type(item, "string") || (item.find("type") == nullptr &&
                                     (options == nullptr || options->dump().starts_with("[\"")));
    std::string words;
    add(listed.words, words, depth + 1);
    const std::string text = listed.value.value_or(single_spaced(words));
    Drawn drawn{text, single_spaced(words)};
    if (!listed.range.is_null()) {
      drawn = drawer().draw(listed.range).value_or(drawn);
      if (has_type(item, "string")) drawn.value = drawn.value.dump();
    } else if (!is_text || (items != nullptr && text.starts_with('['))) {
      try {
        drawn.value = Json::parse(text);
      } catch (const Error&) {
        fail(
            "found the value '{:.60}'; expected JSON, such as 5 or false, as its argument is no "
            "text",
            text);
      }
    }
    if (has_type(schema, "array") && !drawn.value.is_array())
      drawn.value = Json::Array{drawn.value};
    return drawn;
  }

  const Scene& scene_;
  const Section& section_;
  std::vector<Argument> arguments_;
  bool is_plain_;
  std::map<std::string, Drawn> slots_;
  std::size_t work_ = 0;
};

Review review_of(const Scene& scene, const Draft& draft) {
  const std::string system = scene.system();
  const std::string reasoning = draft.reasoning();
  Evidence evidence{.request = draft.query, .system = system, .reasoning = reasoning};
  if (scene.today) evidence.now = Now{*scene.today};
  return review_calls(draft.answers, scene.file.tools, evidence);
}

// Why the guard would not deliver the calls as they are, if it would not.
std::optional<Objection> objection_to(const Scene& scene, const Draft& draft) {
  if (const auto violation = validate_calls(draft.answers, scene.file.tools))
    return Objection{Objection::Reason::invalid, "", violation->message};
  const Review review = review_of(scene, draft);
  for (std::size_t i = 0; i < draft.answers.size(); ++i) {
    if (review.withholds(i, Guard::on)) return review.objection_to(i);
    if (const std::vector<Correction>& changes = review.verdicts[i].corrections; !changes.empty())
      return Objection{
          Objection::Reason::number_changed, "",
          fmt::format("it corrects {} to {}", changes[0].argument, changes[0].to.dump())};
  }
  return std::nullopt;
}

// Four days in all, since lines with one system text share most of the work of training.
std::optional<std::chrono::sys_days> day_for(const SentenceFile& file, Random& random) {
  using namespace std::chrono;
  if (std::ranges::none_of(file.tools, takes_date)) return std::nullopt;
  return sys_days(2026y / February / 10) + days(95 * random.below(4));
}

class LineDrawer {
 public:
  LineDrawer(const SentenceFile& file, const LineOptions& options)
      : random_(options.seed), scene_{file, random_, options.is_english} {}

  // It stops early once single calls run out, so that the other kinds keep their shares.
  std::string draw(const std::vector<Section>& sections, std::size_t count,
                   std::map<std::string, std::size_t>& counts) {
    callers_.clear();
    decliners_.clear();
    for (const Section& section : sections)
      if (!section.sentences.empty())
        (section.tool != nullptr ? callers_ : decliners_).push_back(&section);
    std::string lines;
    bool may_decline = true;
    bool may_join = scene_.is_english;
    for (std::size_t i = 0; i < count && !callers_.empty(); ++i) {
      std::optional<Draft> draft;
      if (may_decline && i % 6 == 5)
        may_decline = (draft = first_new(&LineDrawer::decline)).has_value();
      if (may_join && i % 12 == 3)
        may_join = (draft = first_new(&LineDrawer::two_calls)).has_value();
      if (!draft) draft = first_new(&LineDrawer::one_call);
      if (!draft) break;
      ++counts[draft->answers.empty()      ? "declined"
               : draft->answers.size() > 1 ? "two calls"
                                           : draft->answers[0].at("name").as_string()];
      Json line = Json::Object{
          {"query", draft->query}, {"answers", draft->answers}, {"reasoning", draft->reasoning()}};
      if (scene_.today) line.set("system", scene_.system());
      lines += line.dump() + '\n';
    }
    return lines;
  }

  // A warning for each reason that the guard gave.
  const std::map<Objection::Reason, std::string>& stopped() const { return stopped_; }

 private:
  std::optional<Draft> first_new(std::optional<Draft> (LineDrawer::*make)()) {
    scene_.today = day_for(scene_.file, random_);
    for (std::size_t tries = 0; tries < kTries; ++tries) {
      std::optional<Draft> draft = (this->*make)();
      if (!draft || !is_new(*draft)) continue;
      if (const std::optional<Objection> objection = objection_to(scene_, *draft)) {
        if (make == &LineDrawer::one_call && objection->reason != Objection::Reason::invalid)
          stopped_.emplace(
              objection->reason,
              fmt::format(
                  "the guard stops some requests, which are left out, such as '{:.100}': {}",
                  draft->query, objection->message));
        continue;
      }
      seen_.emplace(case_folded(draft->query), std::pair(draft->section, draft->line));
      return draft;
    }
    return std::nullopt;
  }

  bool is_new(const Draft& draft) const {
    const auto seen = seen_.find(case_folded(draft.query));
    if (seen == seen_.end()) return true;
    const auto [section, line] = seen->second;
    if (section != nullptr && draft.section != nullptr &&
        (section->tool != draft.section->tool ||
         section->fixed.dump() != draft.section->fixed.dump()))
      fail("lines {} and {} both give '{:.100}', with different answers",
           std::min(line, draft.line), std::max(line, draft.line), draft.query);
    return false;
  }

  std::optional<Draft> expand(const std::vector<const Section*>& sections, bool is_plain) {
    const Section& section = *random_.pick(sections);
    const Sentence& sentence = random_.pick(section.sentences);
    std::optional<Draft> draft = Expansion(scene_, section, is_plain).of(sentence.words);
    if (draft) std::tie(draft->section, draft->line) = std::pair(&section, sentence.line);
    return draft;
  }

  std::optional<Draft> one_call() { return expand(callers_, false); }

  // To different tools if there are any, so that neither undoes the other.
  std::optional<Draft> two_calls() {
    constexpr const char* kJoints[] = {" and ", " and then ", ", then "};
    std::optional<Draft> first = one_call();
    const std::optional<Draft> second = expand(callers_, true);
    if (!first || !second) return std::nullopt;
    const auto key = [&](const Draft& draft) {
      return (scene_.file.tools.size() > 1 ? draft.answers[0].at("name") : draft.answers[0]).dump();
    };
    if (key(*first) == key(*second)) return std::nullopt;
    first->query += random_.pick(kJoints) + second->query;
    first->section = nullptr;
    first->answers.push_back(second->answers[0]);
    first->reasons.insert(first->reasons.end(), second->reasons.begin(), second->reasons.end());
    return first;
  }

  // One of the file's own, or an order turned into a prohibition or a question. The guard must
  // agree.
  std::optional<Draft> decline() {
    constexpr std::pair<const char*, const char*> kOpenings[] = {
        {"don't", "forbids it"},      {"do not", "forbids it"}, {"never", "forbids it"},
        {"no need to", "forbids it"}, {"did you", "only asks"}, {"why did you", "only asks"},
        {"should I", "only asks"}};
    if (!decliners_.empty() && (!scene_.is_english || random_.one_in(2)))
      return expand(decliners_, false);
    std::optional<Draft> order = expand(callers_, true);
    if (!order || !scene_.is_english || !is_imperative(order->query)) return std::nullopt;
    const auto& [opening, reason] = random_.pick(kOpenings);
    order->query = fmt::format("{} {}{}", opening, lower_case(order->query.substr(0, 1)),
                               order->query.substr(1));
    if (validate_calls(order->answers, scene_.file.tools) ||
        !review_of(scene_, *order).withholds(0, Guard::on))
      return std::nullopt;
    return Draft{order->query, {}, {fmt::format("no call; '{}' {}", opening, reason)}};
  }

  Random random_;
  Scene scene_;
  std::vector<const Section*> callers_;
  std::vector<const Section*> decliners_;
  std::map<std::string, std::pair<const Section*, std::size_t>> seen_;  // with where each came from
  std::map<Objection::Reason, std::string> stopped_;
};

void add_lists_in(const Template& words, std::set<std::string>& lists) {
  if (words.kind == Kind::slot) lists.insert(words.list);
  for (const Template& part : words.parts) add_lists_in(part, lists);
}

void warn_of_unused_lists(const SentenceFile& file, std::vector<std::string>& warnings) {
  std::set<std::string> used;
  for (const auto& [name, rule] : file.rules) add_lists_in(rule, used);
  for (const Section& section : file.sections)
    for (const Sentence& sentence : section.sentences) add_lists_in(sentence.words, used);
  for (const auto& [name, list] : file.values)
    if (!used.contains(name) && !used.contains(name.substr(name.rfind('.') + 1)))
      warnings.push_back(fmt::format("no slot uses the values of {:.60}", name));
}

}  // namespace

std::optional<std::string> check_sentence(const SentenceFile& file, const Section& section,
                                          const Template& words, const LineOptions& options) {
  Random random(0);
  const Scene scene{file, random, options.is_english, day_for(file, random)};
  Expansion(scene, section).check_names(words);
  std::string invalid = "is always empty or too long; a rule that uses itself needs a way to end";
  std::optional<std::string> withheld;
  for (std::size_t tries = 0; tries < kTries; ++tries) {
    const std::optional<Draft> draft = Expansion(scene, section).of(words);
    if (!draft) continue;
    const std::optional<Objection> objection = objection_to(scene, *draft);
    if (!objection) return std::nullopt;
    (objection->reason == Objection::Reason::invalid ? invalid : withheld.emplace()) =
        fmt::format("'{:.100}': {}", draft->query, objection->message);
  }
  if (!withheld) throw Error(invalid);
  return withheld;
}

Lines draw_lines(const SentenceFile& file, const LineOptions& options) {
  constexpr std::size_t kTestShare = 5;
  Lines lines;
  Random random(options.seed);
  std::vector<Section> training = file.sections;
  std::vector<Section> test;
  for (Section& section : training) {
    std::vector<Sentence>& sentences = section.sentences;
    std::erase_if(sentences, [&](const Sentence& sentence) {
      const std::string place = fmt::format("line {}", sentence.line);
      const auto withheld =
          within(place, [&] { return check_sentence(file, section, sentence.words, options); });
      if (withheld)
        lines.warnings.push_back(
            fmt::format("{}: left out, as the guard stops it: {}", place, *withheld));
      return withheld.has_value();
    });
    if (!options.holds_out_test) continue;
    if (sentences.size() < 2)
      lines.warnings.push_back(section.heading + " needs two sentences for one to be in the test");
    std::vector<Sentence>& held =
        test.emplace_back(Section{section.heading, section.tool, section.fixed}).sentences;
    for (std::size_t left = (sentences.size() + kTestShare - 2) / kTestShare; left > 0; --left) {
      std::swap(sentences[random.below(sentences.size())], sentences.back());
      held.push_back(std::move(sentences.back()));
      sentences.pop_back();
    }
  }

  warn_of_unused_lists(file, lines.warnings);
  LineDrawer drawer(file, options);
  lines.training = drawer.draw(training, options.count, lines.counts);
  std::map<std::string, std::size_t> of_test;
  lines.test = drawer.draw(test, (options.count + kTestShare - 1) / kTestShare, of_test);
  for (const auto& [reason, warning] : drawer.stopped()) lines.warnings.push_back(warning);
  if (lines.training.empty())
    fail("has no sentence for a tool{}",
         lines.warnings.empty() ? "" : " to use; " + lines.warnings.front());
  if (options.holds_out_test && lines.test.empty())
    fail("has no sentence to hold out for the test; give a tool two or more that differ");
  if (const auto found = static_cast<std::size_t>(std::ranges::count(lines.training, '\n'));
      found < options.count)
    lines.warnings.push_back(
        fmt::format("gives only {} different lines, and not {}", found, options.count));
  for (const Tool& tool : file.tools)
    if (!lines.counts.contains(tool.name))
      lines.warnings.push_back("gives no line for " + tool.name);
  return lines;
}

std::string made_up_lines(const Tool& tool, std::size_t count) {
  try {
    SentenceFile file(starter_file({&tool, 1}), {&tool, 1});
    std::erase_if(file.sections, [](const Section& section) { return section.tool == nullptr; });
    return draw_lines(file, {.count = count, .is_english = false}).training;
  } catch (const Error&) {
    return "";
  }
}

}  // namespace needle::data
