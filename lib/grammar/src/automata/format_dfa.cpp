// The formats as patterns. They leave out what common date libraries refuse, though the RFCs allow
// it: the year 0 and leap seconds.
#include <array>
#include <mutex>
#include <string>

#include <fmt/format.h>

#include "automata/regex_dfa.h"
#include "needle/grammar/schema/pcre.h"

namespace needle::grammar {
namespace {

using schema::Format;

std::string date() {
  const std::string year = R"((\d{3}[1-9]|\d\d[1-9]0|\d[1-9]00|[1-9]000))";
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  return "(" + year + R"(-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|)" +
         R"((0[13578]|1[02])-31)|(\d\d)" + fourth + "|" + fourth + "00)-02-29)";
}

std::string time() {
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  return minute + R"(:[0-5]\d(\.\d{1,24})?([Zz]|[+-])" + minute + ")";
}

std::string duration() {
  const std::string clock = R"((T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)))";
  return R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D))" + clock + "?|" + clock + R"(|\d+W))";
}

std::string ipv4() {
  const std::string byte = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  return "(" + byte + R"(\.){3})" + byte;
}

// RFC 3986, section 3.2.2: one alternative for each number of groups after the gap.
std::string ipv6() {
  const std::string group = R"([\da-fA-F]{1,4})";
  std::string before_last_two = fmt::format("({0}:){{6}}|::({0}:){{5}}", group);
  const auto gap = [&](int most) {
    return fmt::format("(({0}:){{0,{1}}}{0})?::", group, most - 1);
  };
  for (int most = 1; most <= 5; ++most)
    before_last_two += fmt::format("|{}({}:){{{}}}", gap(most), group, 5 - most);
  return fmt::format("(({0})({1}:{1}|{2})|{3}{1}|{4})", before_last_two, group, ipv4(), gap(6),
                     gap(7));
}

std::string hostname() {
  const std::string label = R"([a-zA-Z\d]([a-zA-Z\d-]{0,61}[a-zA-Z\d])?)";
  return label + R"((\.)" + label + ")*";
}

std::string email() {
  const std::string atom = R"([\w!#$%&'*+/=?^`{|}~-]+)";
  const std::string quoted = R"("([ !#-\[\]-~]|\\[ -~])*")";
  const std::string label = R"([a-zA-Z\d]([a-zA-Z\d-]*[a-zA-Z\d])?)";
  return fmt::format(R"(({0}(\.{0})*|{1})@({2}(\.{2})*|\[({3}|IPv6:{4})\]))", atom, quoted, label,
                     ipv4(), ipv6());
}

std::string uri() {
  const auto plain_or = [](std::string_view others) {
    return fmt::format(R"(([\w.~!$&'()*+,;={}-]|%[\da-fA-F]{{2}}))", others);
  };
  const std::string authority =
      fmt::format(R"(({}*@)?(\[{}\]|{}*)(:\d*)?)", plain_or(":"), ipv6(), plain_or(""));
  return fmt::format(R"([a-zA-Z][a-zA-Z\d+.-]*:(//{0}(/{1}*)?|/?({2}{1}*)?)(\?{3}*)?(#{3}*)?)",
                     authority, plain_or(":@/"), plain_or(":@"), plain_or(":@/?"));
}

std::string pattern_of(Format format) {
  switch (format) {
    case Format::date:
      return date();
    case Format::time:
      return time();
    case Format::date_time:
      return date() + "[Tt]" + time();
    case Format::iso_time:
      return time() + "?";  // which applies to the offset
    case Format::iso_date_time:
      return date() + "[Tt]" + time() + "?";
    case Format::duration:
      return duration();
    case Format::email:
      return email();
    case Format::uuid:
      return R"([\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12})";
    case Format::uri:
      return uri();
    case Format::ipv4:
      return ipv4();
    case Format::ipv6:
      return ipv6();
    case Format::hostname:
      break;
  }
  return hostname();
}

std::shared_ptr<const Dfa> compile(const std::string& pattern) {
  return std::make_shared<const Dfa>(search_dfa(schema::parse_regex(pattern), {SIZE_MAX}).value());
}

}  // namespace

const std::shared_ptr<const Dfa>& format_dfa(Format format) {
  struct Slot {
    std::once_flag made;
    std::shared_ptr<const Dfa> dfa;
  };
  static std::array<Slot, static_cast<std::size_t>(Format::hostname) + 1> slots;
  Slot& slot = slots[static_cast<std::size_t>(format)];
  std::call_once(slot.made, [&] { slot.dfa = compile("^" + pattern_of(format) + "$"); });
  return slot.dfa;
}

const std::shared_ptr<const Dfa>& any_text_dfa() {
  static const std::shared_ptr<const Dfa> dfa = compile("");
  return dfa;
}

bool pattern_contradicts_format(const schema::Node& node) {
  if (node.pattern == nullptr || !node.format) return false;
  const std::optional<Dfa> pattern = search_dfa(node.pattern->syntax(), {kMaxAutomatonSteps});
  if (!pattern) return false;
  const std::optional<Dfa> both = product(std::array{&*pattern, format_dfa(*node.format).get()},
                                          label_in_both, {kMaxAutomatonSteps});
  return both && both->size() == 0;
}

}  // namespace needle::grammar
