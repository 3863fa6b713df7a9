#pragma once
#include <cstdlib>
#define tunable(name, usual)                                                       \
  ([] {                                                                            \
    static const double v = getenv("T_" name) ? atof(getenv("T_" name)) : (usual); \
    return v;                                                                      \
  }())
