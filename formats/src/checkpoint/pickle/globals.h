// The few functions and classes that a checkpoint may name, and the data that each call stands for.
#pragma once

#include <string_view>

#include "checkpoint/pickle/value.h"

namespace needle::pickle {

// Any other name is an Error that gives it.
Global find_global(std::string_view module, std::string_view name);

// What function(*arguments) would return.
Value* call(Heap& heap, const Global& function, const List& arguments);

// What target.__setstate__(state) would do.
void set_state(Heap& heap, Value& target, Value& state);

}  // namespace needle::pickle
