#pragma once

#include "frontend/arrays/constants.hpp"
#include "ir/shape.hpp"

namespace itc::frontend::arrays {

/// Takes the initializer of an array with the given sizes, of which the first is 0 if the values are to tell it. Fills
/// `array.data` up to the last value given. Throws UserError for too many values, or one that the type cannot hold.
void take_initializer(Lexer& lexer, Constants& constants, const Shape& sizes, Array& array);

}  // namespace itc::frontend::arrays
