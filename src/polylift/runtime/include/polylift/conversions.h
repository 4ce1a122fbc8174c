/* Conversions with a named rounding, and reinterpretations of a number's bits. */
#ifndef POLYLIFT_CONVERSIONS_H
#define POLYLIFT_CONVERSIONS_H

#include "rounding.h"

#define __POLYLIFT_REINTERPRET(from, From, to, To)                                   \
  __POLYLIFT_API To __##from##_as_##to(From x) { return __builtin_bit_cast(To, x); } \
  __POLYLIFT_API From __##to##_as_##from(To x) { return __builtin_bit_cast(From, x); }

__POLYLIFT_REINTERPRET(float, float, int, int)
__POLYLIFT_REINTERPRET(float, float, uint, unsigned)
__POLYLIFT_REINTERPRET(double, double, longlong, long long)

__POLYLIFT_API int __double2hiint(double x) { return __polylift::to_bits(x) >> 32; }
__POLYLIFT_API int __double2loint(double x) { return __polylift::to_bits(x); }
__POLYLIFT_API double __hiloint2double(int high, int low) {
  return __polylift::from_bits((unsigned long long)high << 32 | (unsigned)low);
}

namespace __polylift {

/* The cast saturates. NaN gives 0 between 32-bit types, and otherwise only the top bit. */
template <class To, class From> __POLYLIFT_DEVICE To to_integer(From whole) {
  __POLYLIFT_EXACT
  const bool wide = sizeof(To) == 8 || sizeof(From) == 8;
  return select(wide & (whole != whole), (To)(1ull << (8 * sizeof(To) - 1)), (To)whole);
}

/* Each half of a 64-bit integer is exact as a double. */
template <class T> __POLYLIFT_DEVICE double high_half(T x) { return x & ~(T)0xffffffff; }

} // namespace __polylift

#define __POLYLIFT_TO_INTEGER_MODE(From, name, To, function)                \
  __POLYLIFT_API To name(From x) {                                          \
    return __polylift::to_integer<To>(__builtin_elementwise_##function(x)); \
  }
#define __POLYLIFT_TO_INTEGER(From, to, To)                         \
  __POLYLIFT_TO_INTEGER_MODE(From, __##From##2##to##_rn, To, rint)  \
  __POLYLIFT_TO_INTEGER_MODE(From, __##From##2##to##_rz, To, trunc) \
  __POLYLIFT_TO_INTEGER_MODE(From, __##From##2##to##_ru, To, ceil)  \
  __POLYLIFT_TO_INTEGER_MODE(From, __##From##2##to##_rd, To, floor)

#define __POLYLIFT_TO_FLOATING(from, From, To, exact)                               \
  __POLYLIFT_API To __##from##2##To##_rn(From x) {                                  \
    __POLYLIFT_EXACT                                                                \
    return x;                                                                       \
  }                                                                                 \
  __POLYLIFT_API To __##from##2##To##_rz(From x) { return __polylift::exact.rz(); } \
  __POLYLIFT_API To __##from##2##To##_ru(From x) { return __polylift::exact.ru(); } \
  __POLYLIFT_API To __##from##2##To##_rd(From x) { return __polylift::exact.rd(); }

#define __POLYLIFT_CONVERT_32(name, T)                \
  __POLYLIFT_TO_INTEGER(float, name, T)               \
  __POLYLIFT_TO_INTEGER(double, name, T)              \
  __POLYLIFT_TO_FLOATING(name, T, float, narrowed(x)) \
  __POLYLIFT_API double __##name##2double_rn(T x) { return x; }

#define __POLYLIFT_CONVERT_64(name, T)                                                        \
  __POLYLIFT_TO_INTEGER(float, name, T)                                                       \
  __POLYLIFT_TO_INTEGER(double, name, T)                                                      \
  __POLYLIFT_TO_FLOATING(name, T, float, narrowed_sum(__polylift::high_half(x), (unsigned)x)) \
  __POLYLIFT_TO_FLOATING(name, T, double, sum(__polylift::high_half(x), (double)(unsigned)x))

__POLYLIFT_CONVERT_32(int, int)
__POLYLIFT_CONVERT_32(uint, unsigned)
__POLYLIFT_CONVERT_64(ll, long long)
__POLYLIFT_CONVERT_64(ull, unsigned long long)
__POLYLIFT_TO_FLOATING(double, double, float, narrowed(x))

#undef __POLYLIFT_CONVERT_64
#undef __POLYLIFT_CONVERT_32
#undef __POLYLIFT_TO_FLOATING
#undef __POLYLIFT_TO_INTEGER
#undef __POLYLIFT_TO_INTEGER_MODE
#undef __POLYLIFT_REINTERPRET

#endif
