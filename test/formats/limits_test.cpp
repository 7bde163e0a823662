// Each limit on a model's sizes can be reached, and one more is refused.
#include <functional>
#include <string>
#include <vector>

#include "needle/formats/directory.h"
#include "needle/formats/geometry.h"
#include "needle/formats/layout.h"
#include "needle/formats/text/vocabulary.h"
#include "support/catch.h"

namespace needle {
namespace {

Geometry smallest_geometry() {
  Geometry g;
  g.generation = 3;
  g.vocab = g.d = g.hada_n = g.heads = g.kv_heads = g.layers = g.v_dim = g.max_seq_len = g.lanes =
      1;
  g.qk_dim = 2;
  g.rope_theta = 1;
  g.engram_slots = g.engram_sub_dim = g.engram_tables = g.engram_taps = g.engram_dilation = 1;
  g.orders = {1};
  g.sites = {0};
  return g;
}

void check_edge(std::size_t limit, const std::function<void(std::size_t)>& use) {
  CAPTURE(limit);
  CHECK_NOTHROW(use(limit));
  CHECK_THROWS_WITH(use(limit + 1), mentions("to " + std::to_string(limit)));
}

void check_field(Geometry g, std::size_t Geometry::*field, std::size_t limit) {
  check_edge(limit, [&](std::size_t size) {
    g.*field = size;
    g.validate();
  });
}

TEST_CASE("each size of a model may be as large as its limit, and no larger") {
  Geometry g = smallest_geometry();
  check_field(g, &Geometry::vocab, 1'048'576);
  check_field(g, &Geometry::heads, 256);
  check_field(g, &Geometry::qk_dim, 1'024);
  check_field(g, &Geometry::v_dim, 1'024);
  check_field(g, &Geometry::layers, 256);
  check_field(g, &Geometry::max_seq_len, 131'072);
  check_field(g, &Geometry::lanes, 16);
  check_field(g, &Geometry::qkv_taps, 16);
  check_field(g, &Geometry::engram_taps, 16);
  check_field(g, &Geometry::engram_slots, 16'777'216);
  check_field(g, &Geometry::engram_tables, 128);

  g.hada_n = g.d = 16'384;
  check_field(g, &Geometry::d, 16'384);
  g.heads = g.engram_tables = 32;
  check_field(g, &Geometry::v_dim, 16'384 / 32);
  check_field(g, &Geometry::engram_sub_dim, 16'384 / 32);
  check_edge(32, [&](std::size_t length) {
    g.orders = {length};
    g.validate();
  });
}

TEST_CASE("a head may have 256 probes and 256 queries") {
  check_edge(256, [](std::size_t n) { Head{.probes = n, .queries = 1, .outputs = 1}.validate(3); });
  check_edge(256, [](std::size_t n) { Head{.probes = 1, .queries = n, .outputs = 1}.validate(3); });
}

TEST_CASE("a group may have 4,096 weights") {
  CHECK_NOTHROW(check_group(4'096));
  CHECK_THROWS_WITH(check_group(8'192), mentions("4096"));
}

TEST_CASE("a piece may have 2,048 bytes") {
  check_edge(2'048, [](std::size_t length) {
    const std::string text(length, 'a');
    Vocabulary vocabulary{.pieces = {{"p"}, {"e"}, {"b"}, {"u"}, {text}}, .byte_fallback = false};
    parse_tokenizer_blob(make_tokenizer_blob(vocabulary));
  });
}

}  // namespace
}  // namespace needle
