#pragma once

// The C++ API, installed as <itc/itc.hpp>. Nothing here may include a header of LibTorch or another library.

#include "driver/device/verify.hpp"
#include "driver/model.hpp"
#include "driver/pipeline.hpp"
#include "ir/progress.hpp"
#include "scaling/int_scaling.hpp"
