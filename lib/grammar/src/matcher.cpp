#include "needle/grammar/matcher.h"

#include <optional>
#include <string>
#include <vector>

#include "match/masker.h"

namespace needle {

struct Matcher::State {
  std::shared_ptr<const grammar::Root> root;
  grammar::Cursor cursor{*root};
  grammar::Cursor trial = cursor;
  std::optional<grammar::Masker> masker;
  std::string text;
  std::vector<std::size_t> call_ends;
};

Matcher::Matcher(const Grammar& grammar) : state_(std::make_unique<State>(State{grammar.root_})) {}
Matcher::Matcher(Matcher&& other) noexcept = default;
Matcher& Matcher::operator=(Matcher&& other) noexcept = default;
Matcher::~Matcher() = default;

void Matcher::fill_allowed(const TokenTrie& tokens, TokenMask& mask) {
  std::optional<grammar::Masker>& masker = state_->masker;
  if (!masker || &masker->index() != tokens.index_.get())
    masker.emplace(tokens.index_, grammar::Cursor(*state_->root));
  masker->fill(state_->cursor, mask);
}

bool Matcher::accept(std::string_view bytes) {
  State& state = *state_;
  const std::size_t calls_before = state.call_ends.size();
  state.trial = state.cursor;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (!state.trial.step(static_cast<std::uint8_t>(bytes[i]))) {
      state.call_ends.resize(calls_before);
      return false;
    }
    if (state.trial.has_just_ended_call()) state.call_ends.push_back(state.text.size() + i + 1);
  }
  std::swap(state.cursor, state.trial);
  state.text += bytes;
  return true;
}

std::size_t Matcher::fitting_length(std::string_view bytes) {
  grammar::Cursor& trial = state_->trial = state_->cursor;
  std::size_t length = 0;
  while (length < bytes.size() && trial.step(static_cast<std::uint8_t>(bytes[length]))) ++length;
  return length;
}

bool Matcher::is_complete() const { return state_->cursor.is_complete(); }
std::string_view Matcher::text() const { return state_->text; }
std::span<const std::size_t> Matcher::call_ends() const { return state_->call_ends; }

}  // namespace needle
