// What a file is, judged by its first bytes and never by its name.
#pragma once

#include <initializer_list>
#include <string_view>

#include "needle/formats/bytes.h"

namespace needle {

enum class FileKind {
  archive,
  pickle,
  safetensors,
  zip,  // which torch.save writes
  sentencepiece,
  // The rest are what people get in place of a model, and are told apart for the message.
  empty,
  lfs_pointer,
  web_page,
  json,
  gguf,
  gzip,
  npy,
  unknown,
};

FileKind identify(ByteSpan bytes);

// Returns the kind if it is one of `wanted`, and is otherwise an Error: "is empty; expected ...".
FileKind expect_kind(ByteSpan bytes, std::initializer_list<FileKind> wanted,
                     std::string_view expected);

}  // namespace needle
