// Python's pickle, protocols 2 to 5, read as data.
#pragma once

#include <functional>
#include <string_view>

#include "checkpoint/pickle/value.h"
#include "needle/formats/checkpoint/tensor_file.h"

namespace needle::pickle {

// Returns the bytes of the PyTorch storage that has this key.
using StorageLookup = std::function<Blob(std::string_view key)>;

// The result lives in `heap`, and its arrays are views of `file` wherever the protocol allows.
// An Error gives the byte offset.
Value& load(const Blob& file, Heap& heap, const StorageLookup& storages = {});

// One of the few functions and classes that a checkpoint may name. Any other name is an Error that
// gives it.
Global find_global(std::string_view module, std::string_view name);

// What function(*arguments) would return.
Value* call(Heap& heap, const Global& function, const List& arguments);

// What target.__setstate__(state) would do.
void set_state(Heap& heap, Value& target, Value& state);

// Each sorts the dictionary in `file.content` into arrays, which are under "params" or "lora", and
// metadata.
void read_plain(TensorFile& file);
void read_torch(TensorFile& file);

}  // namespace needle::pickle
