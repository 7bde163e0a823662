// How one answer is decoded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/guard/guard.h"

namespace needle {

struct SamplingOptions {
  double temperature = 0;  // 0 takes the likeliest token
  std::size_t top_k = 0;   // 0 keeps all
  double top_p = 1;
  std::optional<std::uint64_t> seed;
};

// What a stretch of an answer is.
enum class Part { marker, reasoning, call, prose };

using TextListener = std::function<void(Part part, std::string_view text)>;

enum class Think { automatic, on, off };

// What an answer may be, beyond reasoning.
enum class Expect {
  automatic,  // calls after a request; calls or prose after a tool result
  calls,
  prose,
};

struct DecodeOptions {
  std::size_t max_new_tokens = 512;
  bool grammar = true;  // off, nothing is masked or forced
  Think think = Think::automatic;
  Expect expect = Expect::automatic;
  SamplingOptions sampling;
  double min_confidence = 0;
  // Hears the answer as it is written. The calls may yet be withheld, corrected or replaced.
  TextListener on_text;
  Guard guard = Guard::on;
  bool explain = false;  // fill in Reply::explanation
  // Prose ends before the first of these, none of which is empty. They never cut reasoning or
  // calls.
  std::vector<std::string> stop;
  std::size_t top_logprobs = 0;  // the length of each list in Reply::top_logprobs
  // For the guard, and to tell the model the day. The system text's `date:` entry comes first.
  WallClock now;
  // Whether the day is told when a tool takes a date. By default it is, unless the archive says
  // not.
  std::optional<bool> tells_date;
};

}  // namespace needle
