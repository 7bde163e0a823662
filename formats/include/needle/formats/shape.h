#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace needle {

// The lengths of an array's axes, outermost first.
using Shape = std::vector<std::size_t>;

// A product that cannot be a size in memory is an Error.
std::size_t element_count(const Shape& shape);

// "[3, 128]"
std::string to_string(const Shape& shape);

}  // namespace needle
