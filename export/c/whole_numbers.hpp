#pragma once

#include "ir/whole_numbers.hpp"
