// All that the guard knows of words. A rule asks for a sense, and each language's table says which
// words have it. So a new synonym or language is an edit to a table, and to no rule.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace needle::guard {

// A sense that ends in "value:" numbers its groups of words. english.cpp has examples of each.
enum class Sense : std::uint8_t {
  // Which language a word speaks for.
  plain,          // English, and says little by itself
  international,  // in the English table, but as common elsewhere
  foreign,

  // The parts of a sentence.
  lead_in,   // may come before an order: wake words, fillers, "could you"
  greeting,  // a name may follow it
  thanks,
  coordinator,  // "and"
  alternative,
  conjunction,  // starts a clause that stands by itself
  reason,       // starts a clause that only explains
  article,
  determiner,
  subject,
  speaker,  // "I", "we"
  listener,
  object,   // a pronoun that an order may act on
  pronoun,  // one that points back
  copula,
  wish,
  universal,  // "all", "every"
  infinitive,
  relative,        // the negation that follows it is no order: "shops that don't open"
  no_order_after,  // the verb that follows it gives no new order

  // Moods.
  question_word,
  auxiliary,   // asks a question, if a subject follows
  do_support,  // the same, but only before a pronoun: "do the hall" is an order
  modal,       // asks about a thing, unless "be" follows: "could it be turned off"
  be,
  inquiry,     // "tell me whether"
  announcing,  // after an inquiry, it asks to be told later: "let me know in an hour"
  reporting,
  manner,     // a report after it is no quotation: "as she said"
  citing,     // a verb that takes words as words: "translate"
  dictation,  // the rest of its clause is the text of a message
  writing,    // a thing that holds words: "diary"
  past_action,
  own_plan,  // "I will", "I usually"
  aspect,    // "already", "just"
  hypothesis,
  condition,
  time_condition,  // a condition, if a subject follows
  courtesy,        // looks like a condition or a repair, and is none
  exception,
  contrast,  // "but": an exception, after "all"
  keeping,   // "leave", "keep"
  as_it_is,
  retraction,  // takes back all that was said
  repair,      // takes back a value, for the one that follows
  hesitation,
  addition,      // "too": what follows a repair is added
  substitution,  // "instead"
  refusal,       // a bare "no" or "not"

  // Prohibitions.
  negation,
  negation_before_command,
  split_negation,       // French "ne"
  negation_end,         // and its "pas"
  negation_by_ending,   // value: an index into negated_verb_endings()
  foreign_article,      // value: the same. It follows such a verb
  late_negation,        // German: it follows the verb
  no_imperative_start,  // German: a clause that opens with it is no order
  emphasis,
  desire,
  harmless,  // a negation before it forbids no action
  excess,    // "too", "so"

  // Verbs, and the names of tools.
  command,          // it seldom is anything but an order, so it may start one in mid-sentence
  acts,             // a tool with it in its name changes something
  may_act,          // the same, but it is also a noun
  reads,            // a tool with it in its name changes nothing
  may_read,         // the same, but it is also a noun
  records,          // a tool with it in its name is told about the past
  general_purpose,  // a tool with it in its name may act or read
  undoes,           // a tool with it in its name may be how a prohibition is carried out
  generic,          // says nothing of which tool is meant
  switching,        // a verb that takes "on" or "off"
  powering,         // one after which "up" and "down" mean on and off
  polar,            // value: a Pole
  weakly_polar,     // value: a Pole
  particle,         // value: a Pole. It is a preposition too
  not_polar,        // an idiom that holds a particle
  reversing,        // a prefix: "un"
  topic,            // value: the topic
  synonym,          // value: the group
  place,
  classifier,  // says only what kind of thing is named: "room"
  locative,
  colour,
  placeholder,  // a string that stands for no value

  // The names and descriptions of arguments.
  inferred_key,  // its option is seldom said in so many words
  state_key,
  count_key,
  duration_key,
  change_key,  // its number is a change, and not a level
  condition_key,
  repeat_key,
  time_key,
  date_key,
  hour_key,
  minute_key,
  temperature_key,
  share_key,  // it cannot pass 100%
  timing,     // a tool with it in its name or description takes a delay
  picture,
  default_word,
  date_layout,
  time_layout,
  no_unit_in_schema,

  // Numbers.
  number,   // value: itself
  ordinal,  // value: itself
  tens,     // value: a tenth of it
  ordinal_tens,
  times,       // value: 1 for "once"
  multiplier,  // value: a power of ten
  dozen,
  fraction,  // value: its denominator
  quarters,
  pair,
  point,
  minus,
  ordinal_suffix,
  thousands_suffix,
  of,
  unit,  // value: a UnitName
  currency_sign,
  target,  // the preposition in "dim it to 30"
  preposition,
  by,
  comparative,
  bound,  // it makes a limit of the number that follows
  highest,
  lowest,

  // Times and dates.
  at,
  meridiem,  // value: 0 for am, and 1 for pm
  oclock,
  oh,
  past,
  to_the_hour,
  named_hour,   // value: the hour
  part_of_day,  // value: a PartOfDay
  time_zone,
  delay,     // before a duration: "in"
  from_now,  // after one
  ago,
  shift,  // after a duration: "before"
  lasting,
  relative_day,   // value: days from today, plus 2
  weekday,        // value: as std::chrono counts, from Sunday
  short_weekday,  // the same
  month,          // value: from 1
  next,
  last,
  this_one,
  relative_week,  // value: weeks from this one, plus 1
  before_day,     // "on", "the"
  vague_time,
  purpose,  // "for"
  recurrence,
  each,
};

// Opposites. A Pole is 2 * its axis for the first of a pair, and one more for the second.
enum Axis : std::uint8_t {
  kPower,
  kOpening,
  kLock,
  kLevel,
  kMembership,
  kPlayback,
  kMuting,
  kOrder
};
using Pole = int;
constexpr Pole pole(Axis axis, bool is_positive = true) { return 2 * axis + (is_positive ? 0 : 1); }
constexpr Axis axis_of(Pole pole) { return static_cast<Axis>(pole / 2); }
constexpr Pole opposite_of(Pole pole) { return pole ^ 1; }

enum PartOfDay : std::uint8_t { kMorning, kAfternoon, kNight };

// In the order of all_units().
enum UnitName : std::uint8_t {
  kMillisecond,
  kSecond,
  kMinute,
  kHour,
  kDay,
  kWeek,
  kMonth,
  kYear,
  kMillimetre,
  kCentimetre,
  kMetre,
  kKilometre,
  kInch,
  kFoot,
  kYard,
  kMile,
  kMilligram,
  kGram,
  kKilogram,
  kPound,
  kStone,
  kMillilitre,
  kCentilitre,
  kLitre,
  kCup,
  kPint,
  kGallon,
  kDegree,
  kCelsius,
  kFahrenheit,
  kKelvin,
  kKilometresAnHour,
  kMilesAnHour,
  kByte,
  kKilobyte,
  kMegabyte,
  kGigabyte,
  kCurrency,
  kCent,
  kPercent,
};

// Spaces part the phrases, and _ the words of one. They are in lower case, with no apostrophes.
// Each | starts the next value.
struct Entry {
  Sense sense;
  std::string_view phrases;
  int first_value = 0;
};

std::span<const Entry> english();

// They have what a prohibition or a number in digits needs, and words that tell them from English.
std::span<const std::span<const Entry>> other_languages();

// For Sense::negation_by_ending: how the verb after the negation ends, if it is an order.
std::span<const std::string_view> negated_verb_endings(int value);

}  // namespace needle::guard
