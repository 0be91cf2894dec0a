// Stands in for the CUDA header of this name.
#pragma once

#include "cuda_fp16.h"

#define GANTRY_ONE __nv_bfloat16
#define GANTRY_TWO __nv_bfloat162
#define GANTRY_NAME(before, after) before##bfloat16##after
#include "gantry_host/narrow_float.h"

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

inline __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 x) { return {x, x}; }
