/* Intrinsics on the two halves or four bytes of a word: the video instructions, dot products, and
 * the minima and maxima for dynamic programming. */
#ifndef POLYLIFT_PACKED_H
#define POLYLIFT_PACKED_H

#include "integer.h"

namespace __polylift {

/* Operations on one element, widened to int, whose own type spans [low, high]. */
#define __POLYLIFT_ELEMENT(name, result)                                            \
  struct name {                                                                     \
    __POLYLIFT_DEVICE int apply(int a, int b, int low, int high) { return result; } \
  };

namespace element {
__POLYLIFT_ELEMENT(add, a + b)
__POLYLIFT_ELEMENT(subtract, a - b)
__POLYLIFT_ELEMENT(multiply, a *b)
__POLYLIFT_ELEMENT(add_saturated, clamp(a + b, low, high))
__POLYLIFT_ELEMENT(subtract_saturated, clamp(a - b, low, high))
__POLYLIFT_ELEMENT(distance, __builtin_elementwise_abs(a - b))
__POLYLIFT_ELEMENT(distance_saturated, clamp(__builtin_elementwise_abs(a - b), low, high))
__POLYLIFT_ELEMENT(half_sum, (a + b) >> 1)
__POLYLIFT_ELEMENT(average, (a + b + (a + b >= 0)) >> 1) /* ties go away from zero */
__POLYLIFT_ELEMENT(minimum, __builtin_elementwise_min(a, b))
__POLYLIFT_ELEMENT(maximum, __builtin_elementwise_max(a, b))
__POLYLIFT_ELEMENT(eq, -(a == b))
__POLYLIFT_ELEMENT(ne, -(a != b))
__POLYLIFT_ELEMENT(lt, -(a < b))
__POLYLIFT_ELEMENT(le, -(a <= b))
__POLYLIFT_ELEMENT(gt, -(a > b))
__POLYLIFT_ELEMENT(ge, -(a >= b))
} // namespace element

#undef __POLYLIFT_ELEMENT

/* Applies an operation to elements of type T, from the one at bit `shift` upwards. */
template <class T, class Operation, int shift = 0> struct packed {
  enum { bits = 8 * sizeof(T), mask = (1 << bits) - 1, low = (T)-1 < 0 ? -(1 << (bits - 1)) : 0 };
  typedef packed<T, Operation, shift + bits> rest;

  __POLYLIFT_DEVICE int first(unsigned a, unsigned b) {
    return Operation::apply((T)(a >> shift), (T)(b >> shift), low, low + mask);
  }
  __POLYLIFT_DEVICE unsigned each(unsigned a, unsigned b) {
    return (unsigned)(first(a, b) & mask) << shift | rest::each(a, b);
  }
  __POLYLIFT_DEVICE unsigned total(unsigned a, unsigned b) {
    return first(a, b) + rest::total(a, b);
  }
};
template <class T, class Operation> struct packed<T, Operation, 32> {
  __POLYLIFT_DEVICE unsigned each(unsigned, unsigned) { return 0; }
  __POLYLIFT_DEVICE unsigned total(unsigned, unsigned) { return 0; }
};

/* Makes a body dependent, so that it is instantiated only in programs that call it. */
template <__polylift_overridable, class T> struct deferred {
  typedef T type;
};

} // namespace __polylift

#define __POLYLIFT_PACKED(name, T, operation, gather, ones)                   \
  template <__polylift_overridable tag = __polylift_builtin>                  \
  __device__ __POLYLIFT_INLINE unsigned name(unsigned a, unsigned b) {        \
    return __polylift::packed<typename __polylift::deferred<tag, T>::type,    \
                              __polylift::element::operation>::gather(a, b) & \
           ones;                                                              \
  }
#define __POLYLIFT_EACH(name, T, operation) __POLYLIFT_PACKED(name, T, operation, each, ~0u)

/* A comparison gives all ones in each element (__vcmp) or just the lowest bit (__vset). */
#define __POLYLIFT_COMPARISON(relation, suffix, T, ones) \
  __POLYLIFT_EACH(__vcmp##relation##suffix, T, relation) \
  __POLYLIFT_PACKED(__vset##relation##suffix, T, relation, each, ones)

/* `suffix` is the signedness and the count, as in __vmaxu4. */
#define __POLYLIFT_VIDEO_SIGNEDNESS(suffix, T, ones)         \
  __POLYLIFT_EACH(__vabsdiff##suffix, T, distance)           \
  __POLYLIFT_EACH(__vavg##suffix, T, average)                \
  __POLYLIFT_EACH(__vmin##suffix, T, minimum)                \
  __POLYLIFT_EACH(__vmax##suffix, T, maximum)                \
  __POLYLIFT_PACKED(__vsad##suffix, T, distance, total, ~0u) \
  __POLYLIFT_COMPARISON(lt, suffix, T, ones)                 \
  __POLYLIFT_COMPARISON(le, suffix, T, ones)                 \
  __POLYLIFT_COMPARISON(gt, suffix, T, ones)                 \
  __POLYLIFT_COMPARISON(ge, suffix, T, ones)

#define __POLYLIFT_FROM_ZERO(name, T, operation)                           \
  template <__polylift_overridable tag = __polylift_builtin>               \
  __device__ __POLYLIFT_INLINE unsigned name(unsigned x) {                 \
    return __polylift::packed<typename __polylift::deferred<tag, T>::type, \
                              __polylift::element::operation>::each(0, x); \
  }

#define __POLYLIFT_VIDEO(count, T, ones)                              \
  __POLYLIFT_VIDEO_SIGNEDNESS(s##count, signed T, ones)               \
  __POLYLIFT_VIDEO_SIGNEDNESS(u##count, unsigned T, ones)             \
  __POLYLIFT_COMPARISON(eq, count, unsigned T, ones)                  \
  __POLYLIFT_COMPARISON(ne, count, unsigned T, ones)                  \
  __POLYLIFT_EACH(__vadd##count, unsigned T, add)                     \
  __POLYLIFT_EACH(__vsub##count, unsigned T, subtract)                \
  __POLYLIFT_EACH(__vhaddu##count, unsigned T, half_sum)              \
  __POLYLIFT_EACH(__vaddss##count, signed T, add_saturated)           \
  __POLYLIFT_EACH(__vaddus##count, unsigned T, add_saturated)         \
  __POLYLIFT_EACH(__vsubss##count, signed T, subtract_saturated)      \
  __POLYLIFT_EACH(__vsubus##count, unsigned T, subtract_saturated)    \
  __POLYLIFT_FROM_ZERO(__vabs##count, signed T, distance)             \
  __POLYLIFT_FROM_ZERO(__vabsss##count, signed T, distance_saturated) \
  __POLYLIFT_FROM_ZERO(__vneg##count, signed T, subtract)             \
  __POLYLIFT_FROM_ZERO(__vnegss##count, signed T, subtract_saturated)

__POLYLIFT_VIDEO(2, short, 0x00010001u)
__POLYLIFT_VIDEO(4, char, 0x01010101u)

/* `u` is the prefix of the vector types' names for this signedness. */
#define __POLYLIFT_DOT_2(name, sign, u, shift, first, second)           \
  __POLYLIFT_API sign int name(sign int a, sign int b, sign int sum) {  \
    return (unsigned)sum + (sign short)a * (sign char)(b >> shift) +    \
           (sign short)(a >> 16) * (sign char)(b >> (shift + 8));       \
  }                                                                     \
  __POLYLIFT_API sign int name(u##short2 a, u##char4 b, sign int sum) { \
    return (unsigned)sum + a.x * b.first + a.y * b.second;              \
  }
#define __POLYLIFT_DOTS(sign, u)                                                            \
  __POLYLIFT_DOT_2(__dp2a_lo, sign, u, 0, x, y)                                             \
  __POLYLIFT_DOT_2(__dp2a_hi, sign, u, 16, z, w)                                            \
  __POLYLIFT_API sign int __dp4a(sign int a, sign int b, sign int sum) {                    \
    return sum + __polylift::packed<sign char, __polylift::element::multiply>::total(a, b); \
  }                                                                                         \
  __POLYLIFT_API sign int __dp4a(u##char4 a, u##char4 b, sign int sum) {                    \
    return (unsigned)sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;                   \
  }

__POLYLIFT_DOTS(signed, )
__POLYLIFT_DOTS(unsigned, u)

namespace __polylift {
__POLYLIFT_DEVICE unsigned wrapping_sum(unsigned a, unsigned b) { return a + b; }
} // namespace __polylift

/* `which` is min or max, `pick` computes it, and `add` wraps. The _relu forms stop at zero. */
#define __POLYLIFT_THREE_WAY(which, suffix, T, pick, add)                                 \
  __POLYLIFT_API T __vi##which##3_##suffix(T a, T b, T c) { return pick(pick(a, b), c); } \
  __POLYLIFT_API T __viadd##which##_##suffix(T a, T b, T c) { return pick((T)add(a, b), c); }
#define __POLYLIFT_RELU(which, suffix, T, pick, larger)                                      \
  __POLYLIFT_API T __vi##which##_##suffix##_relu(T a, T b) { return larger(pick(a, b), 0); } \
  __POLYLIFT_API T __vi##which##3_##suffix##_relu(T a, T b, T c) {                           \
    return larger(__vi##which##3_##suffix(a, b, c), 0);                                      \
  }                                                                                          \
  __POLYLIFT_API T __viadd##which##_##suffix##_relu(T a, T b, T c) {                         \
    return larger(__viadd##which##_##suffix(a, b, c), 0);                                    \
  }
/* These also tell whether the first argument won. */
#define __POLYLIFT_WINNER(which, s, T)                                                 \
  __POLYLIFT_API T __vib##which##_##s##32(T a, T b, bool *first) {                     \
    *first = which(a, b) == a;                                                         \
    return which(a, b);                                                                \
  }                                                                                    \
  __POLYLIFT_API unsigned __vib##which##_##s##16x2(unsigned a, unsigned b, bool *high, \
                                                   bool *low) {                        \
    unsigned winners = __v##which##s##2(a, b);                                         \
    *high = (winners ^ a) >> 16 == 0;                                                  \
    *low = (winners ^ a) << 16 == 0;                                                   \
    return winners;                                                                    \
  }
#define __POLYLIFT_DYNAMIC_PROGRAMMING(which)                                 \
  __POLYLIFT_THREE_WAY(which, s32, int, which, __polylift::wrapping_sum)      \
  __POLYLIFT_THREE_WAY(which, u32, unsigned, which, __polylift::wrapping_sum) \
  __POLYLIFT_THREE_WAY(which, s16x2, unsigned, __v##which##s2, __vadd2)       \
  __POLYLIFT_THREE_WAY(which, u16x2, unsigned, __v##which##u2, __vadd2)       \
  __POLYLIFT_RELU(which, s32, int, which, max)                                \
  __POLYLIFT_RELU(which, s16x2, unsigned, __v##which##s2, __vmaxs2)           \
  __POLYLIFT_WINNER(which, s, int)                                            \
  __POLYLIFT_WINNER(which, u, unsigned)

__POLYLIFT_DYNAMIC_PROGRAMMING(min)
__POLYLIFT_DYNAMIC_PROGRAMMING(max)

#undef __POLYLIFT_DYNAMIC_PROGRAMMING
#undef __POLYLIFT_WINNER
#undef __POLYLIFT_RELU
#undef __POLYLIFT_THREE_WAY
#undef __POLYLIFT_DOTS
#undef __POLYLIFT_DOT_2
#undef __POLYLIFT_VIDEO
#undef __POLYLIFT_FROM_ZERO
#undef __POLYLIFT_VIDEO_SIGNEDNESS
#undef __POLYLIFT_COMPARISON
#undef __POLYLIFT_EACH
#undef __POLYLIFT_PACKED

#endif
