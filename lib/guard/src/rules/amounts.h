// How an amount in the request fits a numeric argument.
#pragma once

#include <span>
#include <vector>

#include "arguments.h"

namespace needle::guard {

// The word after a quantity that may say what it counts, if we know no such unit.
const Word* noun_after(const Words& words, const Quantity& quantity);

// "Up by 2" and "3 degrees warmer" give a change, and not a level.
bool is_change(const Words& words, const Quantity& quantity);

// An argument that has no unit and ends at 100 is most likely a percentage.
const Unit* likely_unit(const Argument& argument);

bool is_other_dimension(const Quantity& quantity, const Unit* unit);
bool needs_converting(const Quantity& quantity, const Argument& argument);
double in_unit_of(const Argument& argument, const Quantity& quantity, double reading);

// The argument takes none of its readings.
bool is_out_of_range(const Quantity& quantity, const Argument& argument);

// Arguments such as start_hours and start_minutes hold one duration between them. The one with the
// largest unit comes first. It is empty for an argument that is not named for a unit of time.
std::vector<const Argument*> family_of(const Call& call, const Argument& argument);
double seconds_in(std::span<const Argument* const> family);

}  // namespace needle::guard
