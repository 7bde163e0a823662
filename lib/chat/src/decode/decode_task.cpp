#include "decode/decode_task.h"

#include <algorithm>

namespace needle::chat {

DecodeTask::DecodeTask(model::Sequence& sequence, std::vector<TokenId> prompt, Decoder decoder,
                       std::size_t max_length)
    : sequence_(&sequence),
      transcript_(std::move(prompt)),
      prompt_length_(transcript_.size()),
      max_length_(max_length),
      decoder_(std::move(decoder)) {
  transcript_.reserve(max_length);
  sequence.reserve(max_length);
  copy_answer();
}

std::span<const TokenId> DecodeTask::unread() const {
  std::size_t end = transcript_.size();
  // Nothing follows the last token, so only a confidence head has any use for it.
  if (decoder_.end() != Decoder::End::none && sequence_->head(HeadKind::confidence) == nullptr)
    end = prompt_length_ + decoder_.tokens().size() - 1;
  end = std::min(end, max_length_);
  return std::span(transcript_).first(end).subspan(std::min(end, sequence_->length()));
}

void DecodeTask::observe(std::span<float> logits) {
  if (first_logits_ == Clock::time_point{}) first_logits_ = Clock::now();
  decoder_.observe(logits);
  copy_answer();
}

void DecodeTask::copy_answer() {
  transcript_.resize(prompt_length_);
  for (const std::span<const TokenId> part : {decoder_.tokens(), decoder_.closing()})
    transcript_.insert(transcript_.end(), part.begin(), part.end());
}

}  // namespace needle::chat
