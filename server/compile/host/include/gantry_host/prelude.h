// What CUDA C++ has without an include. Every compile reads it, so it uses no heavy standard header.
#pragma once

#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "keywords.h"
#include "vectors.h"

#include "atomics.h"
#include "entry.h"
#include "intrinsics.h"
#include "math_functions.h"
#include "threads.h"
#include "warps.h"

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

struct __half;
struct __nv_bfloat16;

extern "C" {
int printf(const char*, ...);
void* malloc(size_t) noexcept;
void free(void*) noexcept;
void* memcpy(void*, const void*, size_t) noexcept;
void* memset(void*, int, size_t) noexcept;
}

namespace std {
using ::free, ::malloc, ::memcpy, ::memset, ::printf, ::ptrdiff_t, ::size_t;
}
