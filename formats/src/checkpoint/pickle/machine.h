// Python's pickle, protocols 2 to 5, read as data.
#pragma once

#include <functional>
#include <string_view>

#include "checkpoint/pickle/value.h"

namespace needle::pickle {

// Returns the bytes of the PyTorch storage that has this key.
using StorageLookup = std::function<Blob(std::string_view key)>;

// The result lives in `heap`, and its arrays are views of `file` wherever the protocol allows.
// An Error gives the byte offset.
Value& load(const Blob& file, Heap& heap, const StorageLookup& storages = {});

}  // namespace needle::pickle
