#include "needle/export/bits_map.h"

#include <algorithm>
#include <optional>

#include "needle/formats/text/ascii.h"
#include "needle/kernels/cq.h"

namespace needle {
namespace {

constexpr std::size_t kHeadWidth = 4;

std::size_t parse_width(std::string_view text) {
  for (std::size_t width = 1; width <= kernels::kTernary; ++width)
    if (text == fmt::format("{}", nominal_bits(width)) ||
        text == fmt::format("{:#}", nominal_bits(width)))
      return width;
  fail("the width is '{:.40}'; expected 1, 1.58, 2, 3 or 4", text);
}

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view consume_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// "layer03.q_proj" gives "q_proj". Null if the name is not of that form.
std::optional<std::string_view> after_layer(std::string_view name) {
  if (consume(name, "layer") && !consume_digits(name).empty() && consume(name, ".")) return name;
  return std::nullopt;
}

// A name in the archive, or a path in a checkpoint, as keys are matched: "attn.q_proj",
// "engram0.tables", "mhc_phi_pre".
std::string canonical(std::string_view name) {
  if (name == "embedding/embedding") return "embedding";
  if (name.ends_with("/kernel")) name.remove_suffix(7);
  if (const auto stem = after_layer(name)) return fmt::format("attn.{}", *stem);

  if (std::string_view rest = name; consume(rest, "engram")) {
    consume(rest, "s");
    consume(rest, "_");
    const std::string_view site = consume_digits(rest);
    if (!consume(rest, ".")) consume(rest, "/");
    if (!site.empty())
      return fmt::format("engram{}.{}", site, rest == "embedding" ? "tables" : rest);
  }

  consume(name, "stack/");
  std::string result = consume(name, "layers/block/self_attn/") ? "attn." : "";
  result += name;
  std::ranges::replace(result, '/', '.');
  return result;
}

bool is_mapped(const TensorSpec& spec) {
  return spec.dtype == Dtype::cq && spec.scope != TensorSpec::Scope::head;
}

}  // namespace

double nominal_bits(std::size_t width) {
  return width == kernels::kTernary ? 1.58 : static_cast<double>(width);
}

BitsMap BitsMap::parse(std::string_view text) {
  BitsMap map;
  map.text_ = trimmed(text);
  if (text.find_first_of("=,") == std::string_view::npos) {
    map.default_ = parse_width(map.text_);
    return map;
  }
  for (const std::string_view part : comma_separated(text)) {
    if (part.empty()) continue;
    const std::size_t equals = part.find('=');
    if (equals == 0 || equals == std::string_view::npos)
      fail("found '{:.100}'; expected KEY=WIDTH, such as embedding=4", part);
    const std::string_view key = trimmed(part.substr(0, equals));
    map.add(key, within(key, [&] { return parse_width(trimmed(part.substr(equals + 1))); }));
  }
  const auto fallback = map.entries_.find("default");
  if (fallback == map.entries_.end())
    fail("'{:.100}' has no default; expected one, as in default=2,embedding=4", map.text_);
  map.default_ = fallback->second.width;
  map.entries_.erase(fallback);
  return map;
}

void BitsMap::add(std::string_view key, std::size_t width) {
  if (after_layer(key))
    warnings_.push_back(fmt::format("the bits map's key {} applies to every layer", key));
  Entry& entry = entries_[canonical(key)];
  if (entry.width != 0 && entry.width != width)
    warnings_.push_back(fmt::format("the bits map gives {} two widths; the later wins", key));
  entry = {std::string(key), width};
}

std::size_t BitsMap::width_of(const TensorSpec& spec) const {
  if (!is_mapped(spec)) return kHeadWidth;
  const std::string name = canonical(spec.name());
  for (std::size_t length = name.size() + 1; length-- > 0;) {
    const auto found = entries_.find(std::string_view(name).substr(0, length));
    if (found != entries_.end()) return found->second.width;
  }
  return default_;
}

void BitsMap::check_keys(std::span<const Tensor> tensors) const {
  for (const auto& entry : entries_) {
    const auto matches = [&](const Tensor& tensor) {
      return is_mapped(tensor) && canonical(tensor.name()).starts_with(entry.first);
    };
    if (std::ranges::none_of(tensors, matches))
      fail(
          "the bits map's key '{}' matches no matrix of this model; expected the start of "
          "embedding, attn.{{q,k,v,gate,out}}_proj, mhc_phi_{{pre,post,res}} or "
          "engramS.{{tables,key_proj,value_proj}}",
          entry.second.spelling);
  }
}

}  // namespace needle
