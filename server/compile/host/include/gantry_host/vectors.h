// CUDA's vector types, with its sizes and alignments.
#pragma once

#define GANTRY_HOST_VECTORS(name, Element)                                                        \
  struct name##1 { Element x; };                                                                  \
  struct alignas(2 * sizeof(Element)) name##2 { Element x, y; };                                  \
  struct name##3 { Element x, y, z; };                                                            \
  struct alignas(sizeof(Element) < 4 ? 4 * sizeof(Element) : 16) name##4 { Element x, y, z, w; }; \
  inline name##1 make_##name##1(Element x) { return {x}; }                                        \
  inline name##2 make_##name##2(Element x, Element y) { return {x, y}; }                          \
  inline name##3 make_##name##3(Element x, Element y, Element z) { return {x, y, z}; }            \
  inline name##4 make_##name##4(Element x, Element y, Element z, Element w) { return {x, y, z, w}; }

GANTRY_HOST_VECTORS(char, signed char)
GANTRY_HOST_VECTORS(uchar, unsigned char)
GANTRY_HOST_VECTORS(short, short)
GANTRY_HOST_VECTORS(ushort, unsigned short)
GANTRY_HOST_VECTORS(int, int)
GANTRY_HOST_VECTORS(uint, unsigned)
GANTRY_HOST_VECTORS(long, long)
GANTRY_HOST_VECTORS(ulong, unsigned long)
GANTRY_HOST_VECTORS(longlong, long long)
GANTRY_HOST_VECTORS(ulonglong, unsigned long long)
GANTRY_HOST_VECTORS(float, float)
GANTRY_HOST_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
