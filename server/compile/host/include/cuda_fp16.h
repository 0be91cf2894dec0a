// Stands in for the CUDA header of this name.
#pragma once

#define GANTRY_ONE __half
#define GANTRY_TWO __half2
#define GANTRY_NAME(before, after) before##half##after
#include "gantry_host/narrow_float.h"

typedef __half half;
typedef __half2 half2;

inline __half2 __half2half2(__half x) { return {x, x}; }
