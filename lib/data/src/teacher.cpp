#include "needle/data/teacher.h"

#include <algorithm>
#include <set>
#include <thread>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle::data {
namespace {

constexpr std::size_t kMostReplyBytes = std::size_t{1} << 20;
constexpr int kRetries = 5;
constexpr std::chrono::seconds kLongestWait{300};

std::string prompt_for(const Section& section, const std::vector<std::string_view>& lines) {
  std::string prompt = fmt::format(
      "Write 15 different things that a person might say to a voice assistant, to make it call "
      "this tool:\n{}\n"
      "Each must imply these arguments: {}\n"
      "Put {{NAME}} where the person says the value of any other argument, and include every "
      "required one. "
      "(a|b) is a choice of words, and [a] is optional. Vary the verbs and the order of words, in "
      "the language of these:\n",
      section.tool->rendered, section.fixed.dump());
  for (const Sentence& sentence : section.sentences)
    prompt += fmt::format("{}\n", lines[sentence.line - 1]);
  return prompt + "Answer with a JSON array of strings, and nothing else.";
}

// Returns the body of the reply.
std::string post(const Teacher& teacher, const std::string& prompt) {
  constexpr std::string_view kRoute = "/chat/completions";
  hub::Url url = teacher.url;
  url.text.erase(url.text.find_last_not_of('/') + 1);
  if (std::ranges::count(url.text, '/') == 2) url.text += "/v1";
  if (url.text.find(kRoute) == url.text.npos) url.text += kRoute;
  Json body =
      Json::Object{{"messages", Json::Array{Json::Object{{"role", "user"}, {"content", prompt}}}}};
  if (teacher.model) body.set("model", *teacher.model);
  hub::Upload upload{"POST", {"Content-Type: application/json"}, body.dump(), kLongestWait};
  if (!teacher.key.empty()) upload.headers.push_back("Authorization: Bearer " + teacher.key);

  for (int retry = 0;; ++retry) {
    std::string reply;
    const hub::Response response =
        hub::upload(url, upload, [&](const hub::Response& /*response*/, std::string_view piece) {
          return reply.append(piece).size() <= kMostReplyBytes;
        });
    // A content filter answers 400, which is about this request alone.
    if (response.is_success() || response.status == 400) return reply;
    const std::chrono::seconds wait =
        response.retry_after().value_or(std::chrono::seconds(1 << retry));
    if ((response.status != 429 && response.status / 100 != 5) || retry == kRetries ||
        wait > kLongestWait)
      fail("{} answers {}: {:.200}", url.origin, response.status,
           response.status == 401 ? "check NEEDLE_TEACHER_KEY" : trimmed(reply));
    teacher.warn(fmt::format("{} answers {}; trying again in {} s", url.origin, response.status,
                             wait.count()));
    std::this_thread::sleep_for(wait);
  }
}

// Models put thoughts, fences and pleasantries around the array.
Json::Array sentences_in(const std::string& reply) {
  check_range("its length", reply.size(), 0, kMostReplyBytes);
  const Json body = Json::parse(reply);
  if (const Json* error = body.given("error")) fail("it is the error {:.200}", error->dump());
  const Json::Array& choices = body.at("choices").as_array();
  if (choices.empty()) fail("it has no choices");
  const Json& message = choices[0].at("message");
  if (const Json* refusal = message.given("refusal")) fail("it refuses: {:.100}", refusal->dump());
  std::string_view text = message.at("content").as_string();
  if (const std::size_t thought = text.rfind("</think>"); thought != text.npos)
    text.remove_prefix(thought);
  const std::size_t start = text.find('[');
  if (start == text.npos) fail("it has no list: '{:.100}'", text);
  return Json::parse(
             text.substr(0, text.rfind(']') + 1).substr(std::min(start, text.rfind(']') + 1)))
      .as_array();
}

// An Error unless it would be read back as one good sentence of the section.
void check_new(const std::string& sentence, const SentenceFile& file, const Section& section,
               const LineOptions& options) {
  if (std::ranges::any_of(sentence, [](unsigned char c) { return c < ' '; }))
    fail("it has a control character");
  const SentenceFile alone(section.heading + "\n" + sentence, file.tools);
  if (alone.sections[0].sentences.size() != 1) fail("it is no sentence");
  if (const auto withheld =
          check_sentence(file, section, alone.sections[0].sentences[0].words, options))
    fail("the guard stops {}", *withheld);
}

}  // namespace

std::string Teacher::more_sentences(std::string_view text, const SentenceFile& file,
                                    const LineOptions& options) const {
  std::vector<std::string_view> lines;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    lines.push_back(trimmed(text.substr(start, end - start)));
  }
  std::set<std::string, std::less<>> seen(lines.begin(), lines.end());

  std::string more;
  for (const Section& section : file.sections) {
    if (section.tool == nullptr) continue;
    std::string reply;
    try {
      reply = post(*this, prompt_for(section, lines));
    } catch (const Error& error) {
      if (more.empty()) throw;
      warn(fmt::format("stopped at {}, with the sentences so far: {}", section.heading,
                       error.what()));
      break;
    }
    Json::Array offered;
    try {
      offered = sentences_in(reply);
    } catch (const Error& error) {
      warn(fmt::format("{}: the teacher's reply is not used: {}", section.heading, error.what()));
    }
    std::string kept;
    for (const Json& each : offered) {
      try {
        const std::string sentence(trimmed(each.as_string()));
        check_new(sentence, file, section, options);
        if (seen.insert(sentence).second) kept += sentence + '\n';
      } catch (const Error& error) {
        warn(fmt::format("{}: left out {:.100}: {}", section.heading, each.dump(), error.what()));
      }
    }
    if (!kept.empty()) more += fmt::format("\n{}\n{}", section.heading, kept);
  }
  return more;
}

}  // namespace needle::data
