// Archives and the prefix cache, through to decoding.
#include <algorithm>
#include <array>

#include "caches.h"
#include "chat/demo.h"
#include "decode/decode_task.h"
#include "fuzz/target.h"
#include "needle/api/envelope.h"
#include "needle/api/settings.h"
#include "needle/chat/conversation.h"
#include "needle/export/build.h"
#include "needle/export/verify.h"
#include "needle/formats/text/unicode.h"
#include "needle/kernels/dispatch.h"

namespace needle::fuzz {
namespace {

constexpr HeadKind kAllHeads[] = {HeadKind::embedding, HeadKind::confidence, HeadKind::router};
constexpr std::string_view kOneTool = R"([{"name":"a"}])";

// Odd choices sample, and even ones take the likeliest token.
DecodeOptions few_tokens(std::size_t choice) {
  return {.max_new_tokens = 3,
          .sampling = {.temperature = choice % 2 == 0 ? 0 : 0.8, .top_p = 0.9, .seed = 1}};
}

void ask(const Archive& archive, std::size_t choice) {
  Engine engine(archive, {.pass = {.threads = 1, .chunk = 16}});
  const bool with_tools = choice % 16 < 2;  // their prompt takes long
  Conversation conversation(
      engine, with_tools ? std::make_shared<Toolbox>(parse_tools(kOneTool)) : nullptr);
  const std::string envelope = api::envelope_of(conversation.ask("a", few_tokens(choice))).dump();
  require(valid_utf8_length(envelope) == envelope.size(), "an envelope is UTF-8", envelope);
}

void run_archive(const Blob& input) {
  const Archive found = Archive::parse_unverified(input);
  // No change by the fuzzer would get past the digest, so that is made anew.
  const Archive archive = found.stores_digest() ? found.with_trailer(found.trailer()) : found;
  const std::size_t choice = digest_of(input.bytes)[0];
  api::Settings::stored_in(archive.trailer());
  if (choice % 8 == 0) {
    Source source(archive, "archive");
    if (choice % 16 == 0 && archive.geometry().generation == 3) source.keep_layers(2);
    build_archive(source, {.threads = 1});
  }
  run_model(archive, choice);
  if (const std::optional<Blob> tokenizer = archive.tokenizer()) run_tokenizer(*tokenizer);
  ask(archive, choice);
  verify(archive);
}

Seeds archive_seeds() {
  Seeds seeds = read_data({"export/gen2-qat-bits.cact", "export/gen2-paths.cact",
                           "export/gen3-ladder.cact", "export/gen3-1bit.cact"});
  const Trailer trailer{
      .tools = std::string(kOneTool),
      .settings = Json::parse(R"({"system":"a","tell_date":false,"guard":"off","max_tools":1})"),
      .origin = Json::parse(R"({"ladder_order":[0,2,1]})")};
  const Archive sealed = Archive::parse({bytes_of(seeds[2]), nullptr}).with_trailer(trailer);
  seeds.emplace_back(text_of(sealed.bytes()));
  return seeds;
}

// The demo, with the state that it saves after a prefix of a page and a bit.
struct SavedPrefix {
  SavedPrefix(int generation, bool exact)
      : model(test::demo_archive(generation), {.exact = exact}) {
    const auto prefill = caches.prefixes.get(tokens);
    finish(*prefill);
    for (const ByteSpan piece : prefill->value()->saved_state()) append_bytes(state, piece);
  }

  void finish(chat::Task& task) {
    while (!task.is_finished()) pass.run(std::array{&task}, Priority::throughput);
  }

  LanguageModel model;
  EngineOptions options;
  chat::Caches caches{model, options};
  chat::Pass pass{model.model(), {.threads = 1}};
  std::vector<TokenId> tokens = std::vector<TokenId>(kernels::kPageSlots + 3, 300);
  Bytes state;
};

void decode_after(SavedPrefix& prefix, const Blob& state, std::size_t choice) {
  static const Grammar grammar = Grammar::for_tools(parse_tools(kOneTool));
  model::Sequence sequence = prefix.caches.prefixes.new_sequence(prefix.tokens.size());
  if (!sequence.restore(prefix.tokens, state)) return;

  std::vector<TokenId> prompt = prefix.tokens;
  prompt.push_back(prompt.back());
  const DecodeOptions options = few_tokens(choice);
  chat::DecodeTask task(sequence, prompt,
                        chat::Decoder(prefix.model, choice % 4 < 2 ? &grammar : nullptr, false,
                                      options, options.max_new_tokens),
                        prompt.size() + options.max_new_tokens);
  prefix.finish(task);
  if (const model::HeadPools* head = sequence.head(HeadKind::confidence)) head->output();
}

// The input is tried as a file of the cache. Then it is a choice of model, a change of length, and
// words to write into a real state, which is stored with a correct checksum.
void run_prefix_cache(const Blob& input) {
  static std::array<SavedPrefix, 4> prefixes{{{2, false}, {2, true}, {3, false}, {3, true}}};
  static const test::TemporaryFolder folder;
  const Digest key{};
  chat::cache_entry_content(input.bytes, key);

  ByteReader reader(input.bytes);
  const auto choice = reader.read<std::uint8_t>("the choice");
  SavedPrefix& prefix = prefixes[choice % prefixes.size()];
  Bytes state = prefix.state;
  state.resize(state.size() + reader.read<std::int8_t>("the change of length"));
  while (reader.remaining() >= 9) {
    std::size_t word = reader.read<std::uint32_t>("a place");
    const ByteSpan value = reader.take(4, "a value");
    for (int count = reader.read<std::uint8_t>("a count"); count >= 0; --count)
      std::ranges::copy(value, &state[word++ % (state.size() / 4) * 4]);
  }

  const chat::DiskCache cache(folder.path());
  cache.store(key, std::array{ByteSpan(state)});
  const std::optional<Blob> found = cache.find(key);
  require(found && text_of(found->bytes) == text_of(state), "the cache gives back what it stored");
  // On the heap, the sanitizer sees a read past its end.
  decode_after(prefix, Blob::owning(std::move(state)), choice / prefixes.size());
}

Seeds prefix_cache_seeds() {
  using namespace std::string_literals;
  Seeds seeds;
  for (char choice = 0; choice < 16; ++choice)
    for (const std::string& value : {"\0\0\xC0\x7F"s, "\0\0\x80\x7F"s, "\xFF\xFF\x7F\xFF"s})
      seeds.push_back(choice + "\0\0\0\0\0"s + value + "\xFF");  // NaN, infinity, the least float
  return seeds;
}

}  // namespace

void run_model(const Archive& archive, std::size_t choice) {
  const auto sets = kernels::usable_kernels();
  const auto last = static_cast<TokenId>(archive.geometry().vocab - 1);
  const std::array<TokenId, 6> prompt{last, 0, last / 2, last, last / 3, 0};
  for (const bool exact : {false, true}) {
    const Model model(archive, {sets[choice % sets.size()], exact});
    model::ForwardPass pass(model, {.threads = 1, .chunk = 5});  // so the last token is read alone
    model::Sequence sequence(model, {choice % 2 == 0 ? 2 : model.geometry().kv_window, {}},
                             kAllHeads);
    pass.logits(std::array{pass.run(sequence, prompt)});
    for (const Head& head : archive.heads()) sequence.head(head.kind)->output();
  }
}

void run_tokenizer(const Blob& blob) {
  const Tokenizer tokenizer(blob);
  for (const bool markers : {false, true})
    tokenizer.decode(tokenizer.encode("<think> the caf\xC3\xA9 \xFF\n12", {.markers = markers}));
}

const Target kArchive{"archive", run_archive, archive_seeds};
const Target kPrefixCache{"prefix_cache", run_prefix_cache, prefix_cache_seeds};

}  // namespace needle::fuzz
