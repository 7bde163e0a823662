#include "needle/grammar/schema/pcre.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <numeric>

// The 32-bit library works on code points, and has no 64 kB limit on a compiled pattern.
#define PCRE2_CODE_UNIT_WIDTH 32
#include <pcre2.h>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle::schema {
namespace {

using Kind = Regex::Kind;
using Units = std::vector<PCRE2_UCHAR>;

constexpr std::uint32_t kMostRepeats = 65'535;  // that PCRE2 reads in one pair of braces
constexpr std::uint32_t kBacktrackingSteps = 2'000'000;
constexpr std::uint32_t kHeapKibibytes = 64 << 10;

// Ends with a zero that is not part of the text, so that data() is never null.
Units units_of(std::string_view text) {
  const std::u32string chars = code_points(text);
  return {chars.c_str(), chars.c_str() + chars.size() + 1};
}

std::uint64_t count_items(const Regex& regex) {
  std::uint64_t items = 1 + regex.chars.ranges().size();
  for (const Regex& part : regex.parts) items += count_items(part);
  if (regex.kind == Kind::repeat) {
    const std::uint64_t copies = regex.most == Regex::kEndless ? regex.least : regex.most;
    items *= 1 + (regex.parts[0].kind == Kind::character ? copies / kMostRepeats : copies);
  }
  return std::min(items, kMaxPatternItems + 1);
}

std::string spell(const Regex& regex);

std::string spell_repeat(const Regex& repeat) {
  const Regex& part = repeat.parts[0];
  const std::string once = part.kind == Kind::character ? spell(part) : "(?:" + spell(part) + ")";
  const bool endless = repeat.most == Regex::kEndless;
  std::uint32_t least = repeat.least;
  std::uint32_t most = endless ? least : repeat.most;
  std::string out;
  for (; most > kMostRepeats; most -= kMostRepeats) {
    const std::uint32_t needed = std::min(least, kMostRepeats);
    out += fmt::format("{}{{{},{}}}", once, needed, kMostRepeats);
    least -= needed;
  }
  return fmt::format("{}{}{{{},{}}}{}", out, once, least, endless ? "" : std::to_string(most),
                     repeat.text);
}

// In PCRE2's syntax, using nothing on which the two dialects differ.
std::string spell(const Regex& regex) {
  std::string out;
  switch (regex.kind) {
    case Kind::sequence:
      for (const Regex& part : regex.parts)
        out += part.kind == Kind::choice ? "(?:" + spell(part) + ")" : spell(part);
      return out;
    case Kind::choice:
      for (const Regex& part : regex.parts) out += '|' + spell(part);
      return out.substr(1);
    case Kind::character:
      for (const CharRange range : regex.chars.ranges())
        out += fmt::format("\\x{{{:x}}}-\\x{{{:x}}}", std::uint32_t{range.first},
                           std::uint32_t{range.last});
      return '[' + out + ']';
    case Kind::repeat:
      return spell_repeat(regex);
    case Kind::capture:
    case Kind::look:
      return '(' + regex.text + spell(regex.parts[0]) + ')';
    case Kind::atomic:
      return "(?>" + spell(regex.parts[0]) + ')';
    case Kind::start:
      return "\\A";
    case Kind::end:
      return "\\z";
    case Kind::word_boundary:
      return '\\' + regex.text;
    case Kind::backreference:
      return fmt::format("\\g{{{}}}", regex.least);
  }
  return out;
}

std::shared_ptr<pcre2_code> compile(std::string_view source, int& error) {
  const Units units = units_of(source);
  PCRE2_SIZE offset = 0;
  return {
      pcre2_compile(units.data(), units.size() - 1,
                    PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF, &error, &offset, nullptr),
      pcre2_code_free};
}

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 200> message{};
  const int length = pcre2_get_error_message(error, message.data(), message.size());
  return {message.begin(), message.begin() + std::max(length, 0)};
}

auto make_match_data() {
  std::shared_ptr<pcre2_match_data> data(pcre2_match_data_create(1, nullptr),
                                         pcre2_match_data_free);
  if (!data) throw std::bad_alloc();
  return data;
}

// PCRE2 knows general categories by their short names alone.
std::string_view short_name(std::string_view name) {
  constexpr std::string_view kAliases =
      " Letter=L Cased_Letter=L& LC=L& Uppercase_Letter=Lu Lowercase_Letter=Ll Titlecase_Letter=Lt"
      " Modifier_Letter=Lm Other_Letter=Lo Mark=M Combining_Mark=M Nonspacing_Mark=Mn"
      " Spacing_Mark=Mc Enclosing_Mark=Me Number=N Decimal_Number=Nd digit=Nd Letter_Number=Nl"
      " Other_Number=No Punctuation=P punct=P Connector_Punctuation=Pc Dash_Punctuation=Pd"
      " Open_Punctuation=Ps Close_Punctuation=Pe Initial_Punctuation=Pi Final_Punctuation=Pf"
      " Other_Punctuation=Po Symbol=S Math_Symbol=Sm Currency_Symbol=Sc Modifier_Symbol=Sk"
      " Other_Symbol=So Separator=Z Space_Separator=Zs Line_Separator=Zl Paragraph_Separator=Zp"
      " Other=C Control=Cc cntrl=Cc Format=Cf Surrogate=Cs Private_Use=Co Unassigned=Cn ";
  if (name.starts_with("gc=") || name.starts_with("General_Category="))
    name.remove_prefix(name.find('=') + 1);
  const std::size_t found = kAliases.find(fmt::format(" {}=", name));
  if (found == std::string_view::npos) return name;
  const std::string_view rest = kAliases.substr(found + name.size() + 2);
  return rest.substr(0, rest.find(' '));
}

// Finds the runs that match in a text of every code point, a block at a time.
CharSet characters_matching(const pcre2_code* run) {
  const auto data = make_match_data();
  const PCRE2_SIZE* found = pcre2_get_ovector_pointer(data.get());
  std::vector<CharRange> ranges;
  Units block(0x1000);
  for (char32_t base = 0; base < kLastChar; base += 0x1000) {
    std::iota(block.begin(), block.end(), base);
    for (PCRE2_SIZE at = 0;
         pcre2_match(run, block.data(), block.size(), at, 0, data.get(), nullptr) >= 0;
         at = found[1])
      ranges.push_back({block[found[0]], block[found[1] - 1]});
  }
  return CharSet(std::move(ranges));
}

}  // namespace

Pattern::Pattern(std::string_view source, Use use)
    : source_(source), syntax_(parse_regex(source)), items_(count_items(syntax_)) {
  if (items_ > kMaxPatternItems)
    fail("its repeats come to more than the limit of {} items", kMaxPatternItems);
  int error = 0;
  // PCRE2 counts steps anew at each place where it starts, so a bounded pattern starts only once.
  const std::string spelled = spell(syntax_);
  code_ = compile(use == Use::bounded ? "\\A(?s:.*?)(?:" + spelled + ")" : spelled, error);
  if (!code_) fail("{}", describe(error));
}

std::optional<bool> Pattern::search(std::string_view text) const {
  return match(text, kBacktrackingSteps, Use::thorough);
}

std::optional<bool> Pattern::search_within(std::string_view text, std::size_t steps) const {
  return match(text, steps, Use::bounded);
}

std::optional<bool> Pattern::match(std::string_view text, std::size_t steps, Use use) const {
  const Units units = units_of(text);
  const auto* code = static_cast<const pcre2_code*>(code_.get());
  const auto data = make_match_data();
  const std::shared_ptr<pcre2_match_context> limits(pcre2_match_context_create(nullptr),
                                                    pcre2_match_context_free);
  if (!limits) throw std::bad_alloc();
  pcre2_set_match_limit(limits.get(), static_cast<std::uint32_t>(steps));
  pcre2_set_heap_limit(limits.get(), kHeapKibibytes);

  int result = pcre2_match(code, units.data(), units.size() - 1, 0, 0, data.get(), limits.get());
  if (result < PCRE2_ERROR_NOMATCH && use == Use::thorough) {
    // PCRE2's DFA matcher is usually slower, but never backtracks, so it copes with (a+)+$.
    std::vector<int> workspace(4096);
    result = pcre2_dfa_match(code, units.data(), units.size() - 1, 0, PCRE2_DFA_SHORTEST,
                             data.get(), limits.get(), workspace.data(), workspace.size());
  }
  if (result < PCRE2_ERROR_NOMATCH) return std::nullopt;
  return result >= 0;
}

std::optional<CharSet> unicode_property(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, CharSet> known;  // each takes milliseconds to find
  // PCRE2 ignores case and separators, and so must the key, or `known` could grow without end.
  std::string key = lower_case(short_name(name));
  std::erase_if(key, [](unsigned char c) { return c <= ' ' || c == '_' || c == '-'; });

  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  int error = 0;
  const auto run = compile("\\p{" + key + "}+", error);
  if (!run) return std::nullopt;
  return known[key] = characters_matching(run.get());
}

}  // namespace needle::schema
