#include <algorithm>

#include "needle/api/settings.h"
#include "needle/formats/cact/header.h"
#include "needle/formats/text/vocabulary.h"
#include "needle/grammar/tool_list.h"
#include "output/inspection.h"

namespace needle::cli {
namespace {

std::string format_numbers(const std::vector<std::size_t>& numbers) {
  std::vector<std::string> items(numbers.size());
  std::ranges::transform(numbers, items.begin(), [](std::size_t n) { return std::to_string(n); });
  return format_list(items);
}

std::string describe_attention(const Geometry& g) {
  std::string text = fmt::format("{} heads, {} KV heads, ", g.heads, g.kv_heads);
  text += g.qk_dim == g.v_dim ? fmt::format("each {} wide", g.qk_dim)
                              : fmt::format("keys {} and values {} wide", g.qk_dim, g.v_dim);
  if (g.qkv_taps > 0) text += fmt::format(", {} taps", g.qkv_taps);
  return text + fmt::format(", rope theta {}", g.rope_theta);
}

std::string describe_context(const Geometry& g) {
  std::string text = fmt::format("{} positions, ", g.max_seq_len);
  text += g.kv_window == 0 ? "no KV window" : fmt::format("KV window {}", g.kv_window);
  text += fmt::format(", {}-bit cache", g.kv_bits);
  if (g.sliding_window == 0) return text;
  std::vector<std::size_t> global;
  for (std::size_t layer = 0; layer < g.layers; ++layer)
    if (g.is_global(layer)) global.push_back(layer);
  return text + fmt::format("; sliding window {}, global layers {}", g.sliding_window,
                            format_numbers(global));
}

std::string describe_engram(const Geometry& g) {
  if (g.sites.empty()) return "none";
  return fmt::format("at layers {}; n-grams of {}; {} tables of {} x {}", format_numbers(g.sites),
                     format_numbers(g.orders), g.engram_tables, g.engram_slots, g.engram_sub_dim);
}

Json describe_tokenizer(const Archive& archive, Table& facts) {
  const std::optional<Blob> blob = archive.tokenizer();
  if (!blob) {
    facts.add({"tokenizer", "none"});
    return nullptr;
  }
  const Vocabulary vocabulary =
      within("tokenizer", [&] { return parse_tokenizer_blob(blob->bytes); });
  std::vector<std::string> markers;
  for (const Piece& piece : vocabulary.pieces)
    if (piece.type == PieceType::marker) markers.emplace_back(piece.text);
  facts.add({"tokenizer",
             fmt::format("{} pieces, {} markers, {} dummy prefix, {}", vocabulary.pieces.size(),
                         markers.size(), vocabulary.dummy_prefix ? "a" : "no",
                         format_bytes(blob->bytes.size()))});
  return Json::Object{{"pieces", vocabulary.pieces.size()},
                      {"dummy_prefix", vocabulary.dummy_prefix},
                      {"markers", markers}};
}

std::string describe_origin(const std::string& key, const Json& value) {
  if (value.is_string()) return value.as_string();
  if (key != "score") return value.dump();
  return fmt::format("{} of {} correct, on {}", value.at("correct").dump(),
                     value.at("total").dump(),
                     value.at("on").as_string() == "fit"          ? "the cases of --fit"
                     : value.at("on").as_string() == "validation" ? "the validation lines"
                                                                  : "held-out lines of the data");
}

void list_directory(const Archive& archive, Inspection& inspection) {
  Table table("rlllrr");
  table.add({"index", "name", "type", "shape", "offset", "bytes"});
  for (const Tensor& tensor : archive.tensors()) {
    const std::size_t index = inspection.tensors.size();
    table.add({std::to_string(index), tensor.name(), type_of(tensor), to_string(tensor.shape),
               std::to_string(tensor.offset), std::to_string(tensor.bytes.size())});
    inspection.tensors.emplace_back(Json::Object{{"index", index},
                                                 {"name", tensor.name()},
                                                 {"dtype", static_cast<int>(tensor.dtype)},
                                                 {"type", to_string(tensor.dtype)},
                                                 {"shape", tensor.shape},
                                                 {"offset", tensor.offset},
                                                 {"nbytes", tensor.bytes.size()},
                                                 {"group", tensor.group},
                                                 {"bits", tensor.bits}});
  }
  inspection.directory = table.text();
}

}  // namespace

std::string type_of(const Tensor& tensor) {
  const std::string type(to_string(tensor.dtype));
  return tensor.dtype == Dtype::cq
             ? fmt::format("{}{}/{}", type, nominal_bits(tensor), tensor.group)
             : type;
}

Json::Object describe_trailer(const Trailer& trailer, Table& facts) {
  Json list;
  std::vector<std::string> names;
  if (trailer.tools) {
    within("the stored tools", [&, &text = *trailer.tools] {
      list = Json::parse(text);
      for (const Tool& tool : parse_tools(list)) names.push_back(tool.name);
    });
  }
  facts.add({"tools", format_list(names)});
  if (trailer.tools) facts.add({"tool style", std::string(to_string(trailer.style))});

  api::Settings::stored_in(trailer);
  std::vector<std::string> settings;
  for (const auto& [name, value] : trailer.settings.as_object())
    settings.push_back(name + " " + value.dump());
  facts.add({"settings", format_list(settings)});
  within("its origin", [&] {
    for (const auto& [key, value] : trailer.origin.as_object())
      if (key != "ladder_order") facts.add({key, describe_origin(key, value)});
  });
  return {{"tools", list},
          {"tool_style", trailer.tools ? Json(to_string(trailer.style)) : Json()},
          {"settings", trailer.settings},
          {"origin", trailer.origin}};
}

Json describe_model(const Geometry& g, std::span<const Head> heads, Table& facts) {
  facts.add(
      {"model",
       fmt::format("{} layers, {} wide, {} lanes, vocabulary {}{}", g.layers, g.d, g.lanes, g.vocab,
                   g.logit_count() == g.vocab ? "" : fmt::format(" ({} written)", g.out_vocab))});
  facts.add({"attention", describe_attention(g)});
  facts.add({"context", describe_context(g)});
  facts.add({"engram", describe_engram(g)});
  std::vector<std::string> names;
  for (const Head& head : heads) names.emplace_back(head_key(head.kind, g.generation));
  facts.add({"heads", format_list(names)});
  return names;
}

Inspection inspect_archive(const Archive& archive) {
  const Geometry& geometry = archive.geometry();
  Table facts("ll");
  Inspection inspection{.title = fmt::format("a generation {} archive", geometry.generation)};
  // As doubles, so that a reader who parses them so gets the very values.
  const std::vector<double> codebooks(archive.codebooks().begin(), archive.codebooks().end());
  inspection.json =
      Json::Object{{"kind", "archive"},
                   {"generation", geometry.generation},
                   {"bytes", archive.bytes().size()},
                   {"header", header_to_json({geometry, archive.tensors().size()})},
                   {"codebooks", codebooks},
                   {"heads", describe_model(geometry, archive.heads(), facts)},
                   {"tokenizer", describe_tokenizer(archive, facts)},
                   {"trailer_version",
                    archive.trailer_version() != 0 ? Json(archive.trailer_version()) : Json()},
                   {"digest", archive.stores_digest() ? Json(to_hex(archive.digest())) : Json()}};
  for (auto& [key, value] : describe_trailer(archive.trailer(), facts))
    inspection.json.set(key, std::move(value));
  facts.add({"digest", archive.stores_digest() ? to_hex(archive.digest()) : "none"});
  inspection.summary = facts.text() + "\n" + breakdown_table(break_down(archive), false).text();
  list_directory(archive, inspection);
  return inspection;
}

}  // namespace needle::cli
