// Parts a request into clauses, and reads the mood of each from its own words. Speech comes with no
// punctuation, so words mark most of the boundaries.
#include <algorithm>

#include "request.h"

namespace needle::guard {
namespace {

using enum Sense;

class ClauseReader {
 public:
  ClauseReader(const Request& request, std::span<const std::string> verbs)
      : request_(request), words_(request.words), verbs_(verbs), is_inside_(words_.size()) {
    const auto bind = [this](const auto& spans) {
      for (const Span& span : spans)
        for (std::size_t i = span.first + 1; i < span.end; ++i) is_inside_[i] = true;
    };
    bind(request.quantities);
    bind(request.times);
    bind(request.dates);
  }

  std::vector<Clause> read() {
    std::vector<Clause> clauses;
    std::size_t sentence = 0;
    for (std::size_t at = 0; at < words_.size(); at = clauses.back().end) {
      Clause clause{{at, at}};
      clause.repairs = is_repair(at);
      clause.head = clause.verb = after_lead_ins(at);
      for (std::size_t i = at; i <= clause.head; ++i)
        if (words_[i].pause == Pause::sentence) {
          ++sentence;
          follows_universal_ = false;
        }
      clause.sentence = sentence;
      read_opening(clause);
      if (clause.end == at) clause.end = end_of(clause);
      read_body(clause);
      follows_universal_ = follows_universal_ || words_.has(universal, clause);
      clauses.push_back(clause);
    }
    return clauses;
  }

 private:
  // A sense that only English gives a word, where the word is not just text.
  std::size_t cue(Sense sense, std::size_t at) const {
    const std::size_t length = words_[at].length(sense);
    const bool is_void =
        !request_.is_english || request_.carries(at) || words_.covers(courtesy, at);
    return is_void ? 0 : length;
  }

  bool is_verb(std::size_t at) const {
    const Word& word = words_[at];
    // "Lights off" and "turned off" give no order by their first word.
    const bool is_inflected = word.text.ends_with("ed") || word.text.ends_with("ing") ||
                              (word.text.ends_with('s') && !word.text.ends_with("ss"));
    return word.is(command) ||
           (!is_inflected && word.has_content() &&
            (word.is(acts) || word.is(reads) || word.is(switching) || word.is(weakly_polar) ||
             (word.is(may_act) && !word.is(next) && !word.is(last)) ||
             std::ranges::count(verbs_, word.stem) != 0));
  }

  // The length of the negation that starts here, or 0.
  std::size_t negation_at(std::size_t at) const {
    const Word& word = words_[at];
    if (word.is(negation)) return word.length(negation);
    if (word.is(negation_before_command) && words_[at + 1].is(command)) return 1;
    if (word.is(split_negation) && words_.has(negation_end, {at + 1, at + 4}))
      return words_[at + 1].is(negation_end) ? 2 : 1;
    const std::optional<int> language = word.value(negation_by_ending);
    const Word& verb = words_[at + 1];
    if (!language || request_.is_english || verb.joint != 0 || verb.pause != Pause::none) return 0;
    const auto ends_verb = [&](std::string_view ending) { return verb.text.ends_with(ending); };
    return std::ranges::any_of(negated_verb_endings(*language), ends_verb) &&
           std::ranges::any_of(words_[at + 2].tags, [&](const Tag& tag) {
             return tag.sense == foreign_article && tag.value == language;
           });
  }

  bool is_condition(std::size_t at) const {
    // "Ask her if it is on" has a question inside it.
    if (words_.has(dictation, {at - std::min<std::size_t>(at, 2), at})) return false;
    if (cue(condition, at) > 0) return true;
    const Word& after = words_[at + 1];
    return cue(time_condition, at) > 0 && !words_[at - 1].is(Sense::at) &&
           (after.is(subject) || (after.is(determiner) && !words_[at].is(recurrence)) ||
            (after.has_content() && !after.is_numeral() && !after.is(number) && !after.is(tens) &&
             !after.is(fraction) && !words_[at].is(past)));
  }

  bool is_exception(std::size_t at) const {
    if (cue(exception, at) > 0) return true;
    const Word& after = words_[at + 1];
    if (cue(contrast, at) > 0)
      return follows_universal_ && !after.is(subject) && !is_verb(at + 1) && !after.is(lead_in) &&
             negation_at(at + 1) == 0 && !after.is(keeping) && !is_condition(at + 1) &&
             !after.is(conjunction);
    // "Not the kitchen", and not "it is not dark".
    const Word& before = words_[at - 1];
    return cue(negation_before_command, at) > 0 && at > 0 && negation_at(at) == 0 &&
           (words_[at].pause != Pause::none || before.has_content() || before.is(particle) ||
            before.is(lead_in) || before.is(universal)) &&
           !before.is(listener);
  }

  // It must follow something that it could take back: "no sugar" does not after "with".
  bool is_repair(std::size_t at) const {
    if (at == 0 || (cue(retraction, at) == 0 && cue(repair, at) == 0)) return false;
    if (words_[at].is(retraction)) return true;
    if (negation_at(at) > 0) return false;
    const Word& before = words_[at - 1];
    return words_[at].pause != Pause::none || words_[at + 1].is(repair) ||
           (before.has_content() && !is_verb(at - 1)) || before.is(particle) || before.is(number) ||
           before.is(meridiem) || words_.precedes(hesitation, at) || request_.carries(at - 1);
  }

  std::size_t after_lead_ins(std::size_t at) const {
    const std::size_t first = at;
    while (at < words_.size()) {
      const Word& word = words_[at];
      const std::size_t skipped =
          std::max({word.length(lead_in), word.length(thanks), word.length(coordinator),
                    word.length(conjunction), cue(repair, at), cue(retraction, at),
                    word.is(condition) || word.is(time_condition) ? word.length(courtesy) : 0});
      const std::size_t opening = std::max({negation_at(at), cue(hypothesis, at), cue(inquiry, at),
                                            is_exception(at) ? std::size_t{1} : 0});
      if (skipped > opening || (skipped > 0 && word.is(retraction))) {
        at += skipped;
      } else if (!word.is_english && !request_.carries(at) && !word.is_numeral() &&
                 request_.is_english && is_name_called(at, first)) {
        ++at;
      } else {
        break;
      }
    }
    return std::min(at, words_.size());
  }

  // An unknown word is a wake word in "hey Mycroft" and in "Mycroft is the light on".
  bool is_name_called(std::size_t at, std::size_t first) const {
    return words_[at - 1].is(greeting) ||
           (at == first && words_[at].pause == Pause::sentence &&
            (is_question(at + 1) || words_[at + 1].length(lead_in) > 1));
  }

  bool is_question(std::size_t at) const {
    const Word& after = words_[at + 1];
    if (!request_.is_english) return false;
    if (const std::size_t length = words_[at].length(inquiry))
      return !words_[at + length].is(announcing) || length == 1;
    if (words_[at - 1].is(listener) && words_[at].pause == Pause::none && words_[at].is(auxiliary))
      return false;
    if (words_[at].is(time_condition)) return after.is(auxiliary) || after.is(do_support);
    if (words_[at].is(do_support))
      return after.is(subject) && !(after.is(object) && !after.is(speaker));
    if (words_[at].is(modal)) return after.is(determiner) && !words_.has(be, {at, at + 6});
    if (words_[at].is(subject) && (after.is(need) || after.text.ends_with("ing")))
      return false;  // "we're out of it"
    // "Would like the lights off" lacks its subject.
    return words_[at].is(question_word) ||
           (words_[at].is(auxiliary) && !after.is(wish) && !is_verb(at + 1)) ||
           (words_[at].is(auxiliary) && words_[at].is(copula));
  }

  // Quoted words that are neither a value of a call nor the whole request.
  [[nodiscard]] bool opens_a_quotation(std::size_t at) const {
    return words_[at].is_quoted && words_[at + 2].is_quoted && !request_.carries(at) &&
           !(words_[0].is_quoted && words_.back().is_quoted) && request_.is_english &&
           (is_verb(at) || words_[at + 1].pause != Pause::none);
  }

  // Sets the mood from the words that the clause starts with.
  void read_opening(Clause& clause) const {
    const std::size_t head = clause.head;
    const Word& word = words_[head];
    clause.is_whole = true;
    if (head == words_.size()) {
      clause.is_whole = false;
      clause.mood = Mood::tells;
    } else if (opens_a_quotation(head) || cue(citing, head) > 0) {
      clause.mood = Mood::reports;
    } else if (word.is(speaker) && negation_at(head + 1) > 0 && !word.is(inquiry)) {
      read_negation(clause, head + 1);
    } else if (negation_at(head) > 0 && !word.is_quoted) {
      read_negation(clause, head);
    } else if (cue(hypothesis, head) > 0) {
      clause.mood = Mood::supposes;
    } else if (is_question(head) && cue(condition, head) == 0) {
      clause.mood = Mood::questions;
    } else if (is_condition(head)) {
      clause.mood = Mood::depends;
    } else if (word.is(purpose) && words_.has(thanks, {clause.first, head})) {
      clause.mood = Mood::recounts;
      ++clause.verb;
    } else if (is_exception(head)) {
      read_exception(clause);
    } else if (cue(reason, head) > 0 || (head > clause.first && cue(reason, head - 1) > 0)) {
      clause.mood = Mood::tells;
    } else if (!read_own_action(clause)) {
      clause.is_whole = is_verb(head);
    }
  }

  void read_negation(Clause& clause, std::size_t at) const {
    const bool is_statement = at > clause.head;
    std::size_t verb = at + negation_at(at);
    // "Don't add milk" forbids, even if the model takes those words for the name of a task.
    if (request_.carries(at) && !(clause.first == 0 && is_verb(verb))) return;
    const auto skip = [&](Sense sense) {
      const std::size_t before = verb;
      while (words_[verb].is(sense) && words_[verb].pause == Pause::none) ++verb;
      return verb > before;
    };
    skip(emphasis);
    const bool is_wish = skip(desire);
    const bool is_for_us = is_wish && skip(listener);
    if (is_wish) skip(infinitive);
    clause.verb = verb;
    if (words_[verb].is(harmless) && words_[verb].pause == Pause::none) {
      // "Don't leave it on" asks for the opposite of its words, so none of them is evidence.
      clause.mood = is_statement               ? Mood::tells
                    : words_[verb].is(keeping) ? Mood::declines
                                               : Mood::asks;
    } else if (is_statement && !is_wish) {
      clause.mood = Mood::tells;
    } else {
      clause.mood = is_wish && !is_for_us ? Mood::declines : Mood::forbids;
    }
  }

  // A bare "not" excepts one thing, and what follows may replace it: "not milk oat milk".
  void read_exception(Clause& clause) const {
    clause.mood = Mood::excepts;
    clause.is_whole = false;
    if (!words_[clause.head].is(refusal)) return;
    std::size_t at = clause.head + 1;
    while (at < words_.size() && !words_[at].has_content() && words_[at].pause == Pause::none) ++at;
    at += std::max<std::size_t>(words_[at].length(place), 1);
    while (at < words_.size() && is_inside_[at]) ++at;
    clause.end = std::min(at, words_.size());
  }

  // "I already turned it off", "I'll turn it off myself".
  bool read_own_action(Clause& clause) const {
    const Word& word = words_[clause.head];
    const std::size_t plan = cue(own_plan, clause.head);
    const bool has_subject = word.is(subject) && !word.is(copula);
    std::size_t verb = clause.head + (plan > 0 ? plan : has_subject ? 1 : 0);
    while (words_[verb].is(aspect) && !words_[verb].is(wish)) ++verb;
    const bool is_past = words_[verb].is(past_action) && (verb > clause.head || !is_verb(verb));
    if (!request_.is_english ||
        (plan > 0 ? !is_verb(verb) || words_[verb].is(wish) || words_[verb].is(aspect) : !is_past))
      return false;
    clause.mood = Mood::recounts;
    clause.verb = verb;
    return true;
  }

  std::size_t end_of(const Clause& clause) {
    // In "did mom turn it off" the verb is still the question's.
    bool awaits_verb = (clause.mood == Mood::questions && !words_[clause.head].is(copula)) ||
                       words_[clause.head].is(citing);
    std::size_t at = std::max(clause.verb, clause.head) + 1;
    if (words_[clause.verb].pause != Pause::none && clause.verb > clause.head) --at;
    const bool followed_universal = follows_universal_;
    for (; at < words_.size(); ++at) {
      follows_universal_ = follows_universal_ || words_[at - 1].is(universal);
      if (starts_clause(at, clause)) break;
      if (starts_order(at) && !awaits_verb) break;
      awaits_verb = awaits_verb && !is_verb(at) && !words_[at].is(copula);
    }
    follows_universal_ = followed_universal;
    return std::min(at, words_.size());
  }

  bool starts_clause(std::size_t at, const Clause& clause) const {
    const Word& word = words_[at];
    const Word& before = words_[at - 1];
    const bool is_in_text =
        request_.carries(at) &&
        (request_.carries(at + 1) || (request_.carries(at - 1) && word.pause == Pause::none));
    if (is_inside_[at] || is_in_text || (word.is_quoted && before.is_quoted)) return false;
    if (word.pause != Pause::none || word.is(coordinator)) return true;
    if (word.is_quoted && !request_.carries(at) && is_verb(at)) return true;
    // In "tell me if it is on" the "if" is part of the question.
    if (is_condition(at)) return clause.mood != Mood::questions;
    if (is_exception(at) || is_repair(at) || cue(reason, at) > 0) return true;
    if (word.is(conjunction))
      return !before.is(negation) && !before.is(refusal) && !before.is(object) &&
             !before.is(subject) && !(word.is(excess) && words_[at + 2].pause != Pause::none);
    // "Alexa don't open it", and not "shops that don't open".
    const std::size_t length = negation_at(at);
    return length > 0 && is_verb(at + length) && !before.is(relative) &&
           (before.is(listener) || !word.is(negation_before_command) || length > 1);
  }

  bool starts_order(std::size_t at) const {
    const Word& before = words_[at - 1];
    const Word& after = words_[at + 1];
    if (is_inside_[at] || request_.carries(at) || words_[at].is_quoted) return false;
    if (words_[at].length(lead_in) > 1 && words_[at + 1].is(listener) && request_.is_english)
      return is_verb(after_lead_ins(at));
    return (words_[at].is(command) || (words_[at].is(acts) && is_verb(at) && after.is(pronoun))) &&
           after.pause == Pause::none &&
           (after.is(determiner) || after.is(particle) || after.is(object) ||
            request_.carries(at + 1)) &&
           !before.is(no_order_after) && !before.is(lead_in);
  }

  // What only the whole clause shows.
  void read_body(Clause& clause) const {
    const Span body{clause.head, clause.end};
    // "Don't make it so bright" asks for less.
    if (clause.mood == Mood::forbids)
      for (std::size_t i = clause.verb; i < clause.end; ++i)
        if (words_[i].is(excess) && !words_[i].is(refusal) && words_[i + 1].has_content())
          clause.mood = Mood::declines;
    if (clause.mood != Mood::asks) return;
    if (is_late_negation(clause)) {
      clause.mood = Mood::forbids;
    } else if (cue(keeping, clause.head) > 0 && words_.has(as_it_is, body)) {
      clause.mood = Mood::excepts;
    } else if (!clause.is_whole && is_report(clause)) {
      clause.mood = Mood::reports;
      clause.is_whole = true;
    } else if (!clause.is_whole && request_.is_english) {
      read_statement(clause);
    }
  }

  // "It is dark" and "my son turned it on", and not "I want it turned on" or "the hall light".
  void read_statement(Clause& clause) const {
    clause.is_whole = words_[clause.head].is(subject);
    for (std::size_t i = clause.head; i < clause.end; ++i)
      clause.is_whole =
          clause.is_whole || cue(copula, i) > 0 || (i > clause.head && cue(stative, i) > 0);
    if (words_.has(wish, clause)) return;
    if (clause.is_whole) clause.mood = Mood::tells;
    if (words_.precedes(or_not, clause.end)) clause.mood = Mood::questions;
    for (std::size_t i = clause.head + 1; i < clause.end; ++i) {
      const bool has_object = words_[i + 1].is(determiner) || words_[i + 1].is(object) ||
                              words_[i + 1].is(aspect) ||
                              (words_[i + 1].is(particle) && words_[i + 2].is(determiner));
      const bool is_past =
          words_[i].is(past_action) ||
          (words_[i].text.ends_with("ed") && (words_[i].is(acts) || words_[i].is(may_act)));
      if (!is_past || request_.carries(i) || !has_object ||
          (words_[i].is(command) && !words_[i - 1].is(speaker)))
        continue;
      clause.mood = Mood::recounts;
      clause.verb = i;
      clause.is_whole = true;
      return;
    }
  }

  // A German order starts with its verb, and has its negation further on: "mach das Licht nicht
  // an".
  bool is_late_negation(const Clause& clause) const {
    if (words_[clause.head].is(no_imperative_start)) return false;
    for (std::size_t i = clause.head + 1; i + 1 < clause.end; ++i)
      if (words_[i].is(late_negation) && !request_.carries(i)) return true;
    return false;
  }

  // Someone else's words come before any wish of the speaker's: not in "I want what she said".
  bool is_report(const Clause& clause) const {
    for (std::size_t i = clause.head; i < clause.end; ++i) {
      if (cue(reporting, i) > 0) return true;
      if (words_[i].is(desire) || words_[i].is(command) || words_[i].is(manner)) break;
    }
    return words_[clause.end].pause == Pause::colon && clause.end > clause.head + 1 &&
           cue(writing, clause.end - 1) > 0;
  }

  const Request& request_;
  const Words& words_;
  std::span<const std::string> verbs_;
  std::vector<bool> is_inside_;     // by word: it goes on with an amount, a time or a date
  bool follows_universal_ = false;  // in this sentence
};

}  // namespace

std::vector<Clause> clauses_in(const Request& request, std::span<const std::string> verbs) {
  return ClauseReader(request, verbs).read();
}

}  // namespace needle::guard
