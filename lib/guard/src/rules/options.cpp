// An enum's option is one that the request names.
#include <algorithm>
#include <map>

#include "needle/formats/text/unicode.h"
#include "rules/rules.h"

namespace needle::guard {
namespace {

enum class Strength {
  loose,    // "pinkish", or one word of several
  synonym,  // or a slip of one letter
  exact,
};

struct Naming {
  const Json* option;
  Strength strength;
  std::vector<std::size_t> words;  // in order

  Span span() const { return {words.front(), words.back() + 1}; }
  auto rank() const { return std::pair(strength, words.size()); }
};

bool differ_by_one_letter(std::string_view a, std::string_view b) {
  constexpr std::size_t kShortest = 6;  // shorter words differ so from other words
  if (a.size() > b.size()) std::swap(a, b);
  if (b.size() < kShortest || b.size() - a.size() > 1) return false;
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  return same > 0 &&
         (same == a.size() || a.substr(same + 1 - (b.size() - a.size())) == b.substr(same + 1));
}

std::optional<Strength> likeness(const Word& wanted, const Word& said) {
  if (wanted.stem == said.stem) return Strength::exact;
  const std::optional<int> day = wanted.value(Sense::short_weekday);
  if ((wanted.is(Sense::synonym) && wanted.value(Sense::synonym) == said.value(Sense::synonym)) ||
      (day && day == said.value(Sense::weekday)) ||
      (!said.is_english && differ_by_one_letter(wanted.text, said.text)))
    return Strength::synonym;
  const auto [shorter, longer] = std::minmax(
      wanted.stem, said.stem, [](const auto& a, const auto& b) { return a.size() < b.size(); });
  if (shorter.size() >= 3 && said.has_content() && longer.starts_with(shorter))
    return Strength::loose;
  return std::nullopt;
}

// The phrases in brackets after an option in its description: "hallway (hall, corridor)".
std::vector<Words> synonyms_in(const std::string& description, const std::string& option) {
  std::vector<Words> synonyms;
  const std::string opening = case_folded(option) + " (";
  std::size_t at = description.find(opening);
  if (at == description.npos) return synonyms;
  for (at += opening.size() - 1; at < description.size() && description[at] != ')';) {
    const std::size_t end = description.find_first_of(",;)", at + 1);
    synonyms.emplace_back(std::string_view(description).substr(at + 1, end - at - 1));
    at = end;
  }
  return synonyms;
}

// Finds where the request names the options of one argument.
class Namer {
 public:
  Namer(const Request& request, const Argument& argument) : request_(request) {
    const std::string description = case_folded(argument.description_text);
    for (const Json* option : argument.options) {
      if (!option->is_string()) continue;
      add(option, Words::of_name(option->as_string()), Strength::exact);
      for (const Words& synonym : synonyms_in(description, option->as_string()))
        add(option, synonym, Strength::synonym);
    }
  }

  // Where two share a word, as "white" and "warm white" do, the closer and longer one has it.
  std::vector<Naming> namings() && {
    std::map<std::size_t, std::pair<Strength, std::size_t>> best;
    for (const Naming& naming : found_)
      for (const std::size_t word : naming.words) best[word] = std::max(best[word], naming.rank());
    for (Naming& naming : found_)
      if (std::ranges::all_of(naming.words,
                              [&](std::size_t word) { return best[word] > naming.rank(); }))
        naming.strength = Strength::loose;
    return std::move(found_);
  }

 private:
  void add(const Json* option, const Words& phrase, Strength most) {
    const auto counts = [](const Word& word) {
      return (word.has_content() && !word.is(Sense::classifier)) || word.is(Sense::universal);
    };
    // "To-do" and "this room" have only little words, which must then stand together.
    if (std::ranges::none_of(phrase, counts)) return add_run(option, phrase, most);
    std::string joined;
    for (const Word& word : phrase) joined += word.text;
    for (const Clause& clause : request_.clauses) {
      Naming naming{option, most};
      for (const Word& wanted : phrase) {
        if (!counts(wanted)) continue;
        const auto [strength, at] = closest(wanted, joined, clause);
        naming.strength = std::min(naming.strength, strength.value_or(Strength::loose));
        if (strength) naming.words.push_back(at);
      }
      std::ranges::sort(naming.words);
      if (!naming.words.empty() && (most == Strength::exact || naming.strength > Strength::loose))
        found_.push_back(std::move(naming));
    }
  }

  std::pair<std::optional<Strength>, std::size_t> closest(const Word& wanted,
                                                          std::string_view joined,
                                                          Span clause) const {
    std::pair<std::optional<Strength>, std::size_t> best;
    for (std::size_t at = clause.first; at < clause.end; ++at) {
      const Word& said = request_.words[at];
      const bool is_split = wanted.text.starts_with(said.text) &&
                            wanted.text == said.text + request_.words[at + 1].text;
      const auto strength =
          said.text == joined || is_split ? Strength::exact : likeness(wanted, said);
      if (strength > best.first) best = {strength, at};
    }
    return best;
  }

  void add_run(const Json* option, const Words& phrase, Strength strength) {
    std::string joined;
    for (const Word& word : phrase) joined += word.text;
    for (std::size_t first = 0; first < request_.words.size() && !joined.empty(); ++first) {
      Naming naming{option, strength};
      std::string_view rest = joined;
      for (std::size_t at = first;
           at < request_.words.size() && rest.starts_with(request_.words[at].text); ++at) {
        rest.remove_prefix(request_.words[at].text.size());
        naming.words.push_back(at);
      }
      if (rest.empty()) found_.push_back(std::move(naming));
    }
  }

  const Request& request_;
  std::vector<Naming> found_;
};

bool is_chosen(const Argument& argument, const Json* option) {
  return argument.is_string() && option->is_string() &&
         option->as_string() == argument.value->as_string();
}

// Places and colours are never implied, so one that is not named is a guess.
std::optional<Sense> concrete_kind(const Argument& argument) {
  for (const Sense kind : {Sense::place, Sense::colour}) {
    const auto count = std::ranges::count_if(argument.options, [&](const Json* option) {
      return option->is_string() && Words::of_name(option->as_string()).has(kind);
    });
    if (2 * static_cast<std::size_t>(count) >= argument.options.size()) return kind;
  }
  return std::nullopt;
}

class OptionCheck {
 public:
  OptionCheck(Trial& trial, const Argument& argument)
      : trial_(trial),
        argument_(argument),
        kind_(concrete_kind(argument)),
        namings_(Namer(trial.request, argument).namings()) {}

  Finding run() {
    const std::vector<const Naming*> rivals = free_namings();
    const bool is_named_here = std::ranges::any_of(namings_, [&](const Naming& naming) {
      return is_chosen(argument_, naming.option) && trial_.is_own(naming.words[0]) &&
             (rivals.empty() || !is_sweeping(naming)) &&
             (naming.strength > Strength::loose || !kind_ || rivals.empty());
    });
    if (is_named_here) return std::nullopt;
    const bool is_inferred = argument_.key.has(Sense::inferred_key) && !kind_;
    if (!rivals.empty() && (!argument_.is_absent() || argument_.fallback != nullptr || kind_))
      return use(rivals, is_inferred);
    if (const std::optional<Span> other = unlisted_one()) {
      Objection objection = trial_.missing(argument_);
      objection.message = "the request says \"" + trial_.words.text(*other) +
                          "\", which is no option of " + argument_.path;
      return objection;
    }
    if (argument_.is_absent() || argument_.is_default() || !argument_.given_at.empty() ||
        trial_.was_told(argument_))
      return std::nullopt;
    return guessed(is_inferred);
  }

 private:
  // "All the lights", which "in the kitchen" then narrows.
  bool is_sweeping(const Naming& naming) const {
    return naming.strength < Strength::exact && trial_.words.has(Sense::universal, naming.span());
  }

  // The other options that the call's part of the request names, and that no call has used.
  std::vector<const Naming*> free_namings() const {
    std::vector<const Naming*> rivals;
    for (const Naming& naming : namings_) {
      const std::size_t first = naming.words[0];
      const bool is_verb =
          first == trial_.request.clause_of(first).verb && trial_.request.clause_of(first).is_whole;
      const auto is_free = [&](std::size_t word) {
        return !trial_.context.is_taken[word] || is_sweeping(naming) ||
               trial_.scope.clause->contains(word);
      };
      if (naming.strength > Strength::loose && !is_chosen(argument_, naming.option) &&
          trial_.is_own(first) && !is_verb && std::ranges::all_of(naming.words, is_free) &&
          !is_for_another_argument(naming) &&
          std::ranges::count(rivals, naming.option, &Naming::option) == 0)
        rivals.push_back(&naming);
    }
    if (std::ranges::any_of(rivals, [&](const Naming* each) { return !is_sweeping(*each); }))
      std::erase_if(rivals, [&](const Naming* each) { return is_sweeping(*each); });
    return rivals;
  }

  // Another argument has it, or a second call to this tool for the same clause.
  bool is_for_another_argument(const Naming& naming) const {
    if (std::ranges::any_of(naming.words,
                            [&](std::size_t word) { return trial_.request.carries(word); }))
      return true;
    for (std::size_t i = 0; i < trial_.context.calls.size(); ++i) {
      if (trial_.context.scopes[i].clause != trial_.scope.clause) continue;
      for (const Argument& other : trial_.context.calls[i].arguments)
        if (&other != &argument_ && std::ranges::any_of(other.given_at, [&](Span span) {
              return span.contains(naming.words[0]);
            }))
          return true;
    }
    return false;
  }

  Finding use(const std::vector<const Naming*>& rivals, bool is_inferred) {
    const Naming& rival = *rivals[0];
    // A kind of thing is often named in passing: "the door" for a lock.
    if (is_inferred &&
        (!argument_.is_required || !argument_.given_at.empty() || rival.strength < Strength::exact))
      return std::nullopt;
    if (argument_.is_absent() && argument_.fallback != nullptr &&
        argument_.fallback->dump() == rival.option->dump())
      return std::nullopt;
    if (rivals.size() == 1 && argument_.holder->is_object() &&
        trial_.correct(argument_, *rival.option, rival.span()))
      return std::nullopt;
    return argument_.is_absent() && !kind_ ? Finding() : trial_.missing(argument_);
  }

  // "The balcony", where the options are other places.
  std::optional<Span> unlisted_one() const {
    if (!kind_) return std::nullopt;
    std::vector<bool> is_named(trial_.words.size());
    for (const Naming& naming : namings_)
      for (const std::size_t word : naming.words) is_named[word] = true;
    for (std::size_t at = 0; at < trial_.words.size(); ++at) {
      const Word& word = trial_.words[at];
      if (!trial_.is_own(at) || is_named[at] || trial_.context.is_taken[at] ||
          trial_.call.name.has_stem(word.stem) || trial_.call.description.has_stem(word.stem))
        continue;
      const bool is_somewhere = kind_ == Sense::place && !word.is_english && !word.is_numeral() &&
                                trial_.words[at - 2].is(Sense::locative) &&
                                trial_.words[at - 1].is(Sense::determiner);
      if (word.is(*kind_) || is_somewhere)
        return Span{at, at + std::max<std::size_t>(word.length(*kind_), 1)};
    }
    return std::nullopt;
  }

  Finding guessed(bool is_inferred) {
    // "All the lights" is answered with a call for each room.
    if (kind_ == Sense::place && trial_.words.has(Sense::universal, *trial_.scope.clause))
      return std::nullopt;
    if (is_inferred) return std::nullopt;
    // Without a default, leaving it out might widen the action.
    if (!argument_.is_required && argument_.fallback != nullptr && argument_.holder->is_object()) {
      if (trial_.call.reads() && !kind_) return std::nullopt;
      trial_.drop(argument_);
      return std::nullopt;
    }
    const bool is_needed =
        argument_.is_required && argument_.holder->is_object() && !trial_.call.reads();
    return kind_ || is_needed ? Finding(trial_.missing(argument_)) : std::nullopt;
  }

  Trial& trial_;
  const Argument& argument_;
  std::optional<Sense> kind_;
  std::vector<Naming> namings_;
};

}  // namespace

void locate_options(const Request& request, Call& call) {
  for (Argument& argument : call.arguments) {
    if (!argument.is_listed || !argument.is_string() || is_switch(argument)) continue;
    for (const Naming& naming : Namer(request, argument).namings())
      if (is_chosen(argument, naming.option) && naming.strength > Strength::loose)
        for (const std::size_t word : naming.words) argument.given_at.push_back({word, word + 1});
  }
}

Finding check_option(Trial& trial, const Argument& argument) {
  if (!trial.reads_words() || trial.scope.clause == nullptr || argument.options.size() < 2 ||
      (!argument.is_absent() && !(argument.is_string() && argument.is_listed)) ||
      is_switch(argument))
    return std::nullopt;
  return OptionCheck(trial, argument).run();
}

}  // namespace needle::guard
