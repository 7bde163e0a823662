#include <deque>

#include <spdlog/spdlog.h>

#include "commands/generate.h"
#include "input/requests.h"
#include "needle/api/envelope.h"
#include "needle/api/messages.h"
#include "needle/chat/batch.h"
#include "needle/formats/text/line_reader.h"
#include "needle/tools/toolbox.h"
#include "output/console.h"
#include "output/guard_report.h"

namespace needle::cli {
namespace {

// The lines that may be read past one whose answer is still being written.
constexpr std::size_t kMostAhead = 256;

// A line's "query", or else its "messages". Beside a query, they are one more key that is not read.
api::Messages history_in(const Json& request) {
  if (request.given("query") == nullptr && request.given("messages") != nullptr) {
    api::Fields fields(request);
    return api::read_history(fields);
  }
  const Json& query = request.at("query");
  api::Messages history;
  history.input.text = within("query", [&] { return query.as_string(); });
  if (history.input.text.empty()) fail("query: is empty");
  return history;
}

class LineAnswerer {
 public:
  LineAnswerer(const Generator& generator, const std::string& path)
      : generator_(generator), reader_(path), batch_(*generator.engine) {}

  Exit run() {
    bool more = true;
    while (more || batch_.size() > 0) {
      // It waits for input only when idle, so the other end may be waiting for an answer.
      const bool has_room = !batch_.is_full() && slots_.size() < kMostAhead;
      if (more && has_room && (batch_.size() == 0 || reader_.ready()))
        more = read_line();
      else
        batch_.step();
      for (; !slots_.empty() && !slots_.front().envelope.empty(); slots_.pop_front())
        print_line(slots_.front().envelope);
    }
    if (requests_ == 0)
      throw UsageError(
          fmt::format("{}: is empty; expected a request on each line", reader_.name()));
    return exit_;
  }

 private:
  struct Slot {
    std::size_t line;
    std::optional<Json> id;
    std::shared_ptr<const Toolbox> toolbox;
    std::vector<std::string> warnings;  // about the line itself
    std::string envelope;               // empty until it is answered
  };

  bool read_line() {
    std::optional<Line> line = reader_.next();
    if (!line || line->is_blank()) return line.has_value();
    ++requests_;
    Slot& slot = slots_.emplace_back(Slot{line->number});
    try {
      if (line->error) throw Error(*line->error);
      if (Json::mend_surrogates(line->text))
        slot.warnings.emplace_back("half of a surrogate pair was read as U+FFFD");
      const Json request = Json::parse(line->text, line->number);
      within(fmt::format("line {}", line->number), [&] { start(request, slot); });
    } catch (const Error& error) {
      deliver(Reply::refusal(error), slot);
    }
    return true;
  }

  void start(const Json& request, Slot& slot) {
    if (const Json* id = request.find("id")) slot.id = *id;
    api::Messages history = history_in(request);
    const Json* system = request.given("system");
    const Json* tools = request.given("tools");
    if (system != nullptr && history.system) fail("has both system and a system message");
    if (tools != nullptr && generator_.raw) fail("has tools, which --raw leaves no place for");
    slot.toolbox = tools == nullptr ? generator_.toolbox : toolbox_for(*tools);
    if (!slot.toolbox && !history.turns.empty()) fail("messages: earlier turns need tools");

    std::string system_text = system == nullptr
                                  ? history.system.value_or(generator_.flags.system)
                                  : within("system", [&] { return system->as_string(); });
    slot.warnings.insert(slot.warnings.end(), history.warnings.begin(), history.warnings.end());
    if (!slot.toolbox && !system_text.empty())
      slot.warnings.emplace_back("the system text has no effect without tools");
    const auto conversation =
        std::make_shared<Conversation>(*generator_.engine, slot.toolbox, std::move(system_text));
    history.append_to(*conversation);
    batch_.add(
        conversation, std::move(history.input), generator_.decoding, [this, &slot](Reply reply) {
          reply.warnings.insert(reply.warnings.end(), slot.warnings.begin(), slot.warnings.end());
          if (reply.was_refused()) reply.error = fmt::format("line {}: {}", slot.line, reply.error);
          deliver(std::move(reply), slot);
        });
  }

  // Lines often repeat one list.
  std::shared_ptr<const Toolbox> toolbox_for(const Json& tools) {
    return unless_empty(within("tools", [&] {
      return tool_cache_.get(read_tool_list(tools),
                             generator_.flags.toolbox_options(
                                 static_cast<int>(generator_.model.archive.geometry().generation)));
    }));
  }

  void deliver(Reply reply, Slot& slot) {
    generator_.add_warnings(slot.toolbox.get(), reply);
    const Exit exit = generator_.exit_for(slot.toolbox.get(), reply);
    if (exit == Exit::bad_input) spdlog::error("{}: {}", reader_.name(), reply.error);
    log_verdicts(reply.withheld, reply.corrected, fmt::format("line {}: ", slot.line));
    exit_ = worse_of(exit_, exit);
    Json envelope = api::envelope_of(reply);
    if (slot.id) envelope.set("id", std::move(*slot.id));
    slot.envelope = envelope.dump();
    slot.toolbox.reset();
  }

  const Generator& generator_;
  LineReader reader_;
  std::deque<Slot> slots_;  // in the order of the lines
  Batch batch_;
  ToolCache tool_cache_;
  std::size_t requests_ = 0;
  Exit exit_ = Exit::done;
};

}  // namespace

Exit answer_lines(const Generator& generator, const std::string& path) {
  return LineAnswerer(generator, path).run();
}

}  // namespace needle::cli
