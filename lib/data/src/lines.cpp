#include "needle/data/lines.h"

#include <algorithm>
#include <set>

#include "expansion.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/validator.h"
#include "needle/guard/guard.h"

namespace needle::data {
namespace {

// The most tries at one thing, before it is taken to be impossible or used up.
constexpr std::size_t kTries = 300;

std::string system_of(const Scene& scene) {
  return scene.today ? with_date_entry("", *scene.today) : "";
}

Review review_of(const Scene& scene, const Draft& draft) {
  const std::string system = system_of(scene);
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
      if (scene_.today) line.set("system", system_of(scene_));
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
    std::optional<Draft> draft = expand_sentence(scene_, section, sentence.words, is_plain);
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
  if (words.kind == Template::Kind::slot) lists.insert(words.list);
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
  check_names(scene, section, words);
  std::string invalid = "is always empty or too long; a rule that uses itself needs a way to end";
  std::optional<std::string> withheld;
  for (std::size_t tries = 0; tries < kTries; ++tries) {
    const std::optional<Draft> draft = expand_sentence(scene, section, words, false);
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
