// SentencePiece's tokenizer.model, which is a protobuf.
#pragma once

#include <string>
#include <vector>

#include "needle/formats/bytes.h"
#include "needle/formats/text/vocabulary.h"

namespace needle {

struct SentencePieceModel {
  Vocabulary vocabulary;              // points into the file
  std::vector<std::string> warnings;  // where an archive's tokenizer cannot do as the model does
};

// A model that is not BPE, or that normalises its input, is an Error.
SentencePieceModel parse_sentencepiece(ByteSpan file);

}  // namespace needle
