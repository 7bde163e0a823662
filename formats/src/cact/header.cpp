#include "needle/formats/cact/header.h"

#include "needle/formats/json.h"

namespace needle {
namespace {

using List = std::vector<std::size_t>;

// The fields after the tag, in file order. Reading, writing and describing all walk this.
template <typename Visitor>
void visit_fields(Header& header, Visitor&& visitor) {
  Geometry& g = header.geometry;
  const bool third = g.generation == 3;
  visitor.word("tensors", header.tensors);
  visitor.word("codebook_len", header.codebook_len);
  visitor.word("kv_window", g.kv_window);
  visitor.word("kv_bits", g.kv_bits);
  visitor.word("vocab", g.vocab);
  if (third) visitor.word("out_vocab", g.out_vocab);
  visitor.word("d", g.d);
  visitor.word("heads", g.heads);
  visitor.word("kv_heads", g.kv_heads);
  visitor.word("layers", g.layers);
  visitor.word(third ? "qk_dim" : "head_dim", g.qk_dim);
  if (third) visitor.word("v_dim", g.v_dim);
  visitor.word("max_seq_len", g.max_seq_len);
  visitor.word("hada_n", g.hada_n);
  visitor.word("lanes", g.lanes);
  if (third) {
    std::size_t low = g.global_mask & UINT32_MAX;
    std::size_t high = g.global_mask >> 32;
    visitor.word("sliding_window", g.sliding_window);
    visitor.word("global_mask_lo", low);
    visitor.word("global_mask_hi", high);
    visitor.word("qkv_taps", g.qkv_taps);
    g.global_mask = std::uint64_t{high} << 32 | low;
  }
  visitor.word("engram_slots", g.engram_slots);
  visitor.word("engram_sub_dim", g.engram_sub_dim);
  visitor.word("engram_tables", g.engram_tables);
  visitor.word("engram_taps", g.engram_taps);
  visitor.word("engram_dilation", g.engram_dilation);
  if (third) visitor.word("seed_heads", g.seed_heads);
  visitor.list("n_orders", "orders", Geometry::kMaxOrders, g.orders);
  visitor.list("n_sites", "sites", g.max_sites(), g.sites);
  visitor.real("rope_theta", g.rope_theta);
}

struct FieldReader {
  ByteReader& reader;

  void word(std::string_view name, std::size_t& value) { value = reader.read<std::uint32_t>(name); }
  void real(std::string_view name, float& value) { value = reader.read<float>(name); }
  void list(std::string_view count_name, std::string_view name, std::size_t slots, List& values) {
    const std::size_t count = reader.read<std::uint32_t>(count_name);
    check_range(count_name, count, 0, slots);
    values.resize(slots);
    for (std::size_t& value : values) word(name, value);
    values.resize(count);
  }
};

struct FieldWriter {
  Bytes& out;

  void word(std::string_view, std::size_t value) {
    append_value(out, static_cast<std::uint32_t>(value));
  }
  void real(std::string_view, float value) { append_value(out, value); }
  void list(std::string_view count_name, std::string_view name, std::size_t slots, List values) {
    word(count_name, values.size());
    values.resize(slots);
    for (const std::size_t value : values) word(name, value);
  }
};

struct FieldDescriber {
  Json& object;

  void word(std::string_view name, std::size_t value) { object.set(name, value); }
  void real(std::string_view name, float value) { object.set(name, value); }
  void list(std::string_view count_name, std::string_view name, std::size_t, const List& values) {
    object.set(count_name, values.size());
    object.set(name, values);
  }
};

std::uint32_t tag_of(const Header& header) {
  return header.geometry.generation == 2 ? kGeneration2Tag : kGeneration3Tag;
}

}  // namespace

Header read_header(ByteReader& reader) {
  const auto tag = reader.read<std::uint32_t>("the tag");
  if (tag > kGeneration3Tag && tag <= kLastFutureTag)
    fail(
        "the tag is 0x{:08X}, of a newer generation; this version supports generations 2 "
        "(0x{:08X}) "
        "and 3 (0x{:08X})",
        tag, kGeneration2Tag, kGeneration3Tag);
  if (tag != kGeneration2Tag && tag != kGeneration3Tag)
    fail("the tag is 0x{:08X}{}; expected 0x{:08X} or 0x{:08X}", tag,
         tag == kRetiredTag ? ", a retired form of archive without geometry (build it again)" : "",
         kGeneration2Tag, kGeneration3Tag);

  Header header;
  header.geometry.generation = tag == kGeneration2Tag ? 2 : 3;
  visit_fields(header, FieldReader{reader});
  if (tag == kGeneration2Tag) header.geometry.v_dim = header.geometry.qk_dim;
  return header;
}

void append_header(Bytes& out, Header header) {
  append_value(out, tag_of(header));
  visit_fields(header, FieldWriter{out});
}

Json header_to_json(Header header) {
  Json object = Json::Object{{"tag", tag_of(header)}};
  visit_fields(header, FieldDescriber{object});
  return object;
}

}  // namespace needle
