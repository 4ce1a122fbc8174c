/* What LLVM's code calls to narrow a number to bfloat16, which libgcc has only from release 13 on.
 *
 * LLVM holds a bfloat16 as a float even to copy it, so a NaN that fits must keep its bits. The
 * results are typed as halves, which every compiler has and returns in the same register.
 */
#include <stdint.h>
#include <string.h>

static _Float16 narrowed(float x, uint32_t is_inexact) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  bits |= is_inexact;
  uint16_t result = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  if (x != x) result = bits >> 16 | (bits & 0xffff ? 0x40 : 0);
  _Float16 carrier;
  memcpy(&carrier, &result, sizeof carrier);
  return carrier;
}

__attribute__((weak)) _Float16 __truncsfbf2(float x) { return narrowed(x, 0); }

/* Rounding to an odd float first keeps all that the second rounding needs. */
__attribute__((weak)) _Float16 __truncdfbf2(double x) {
  float near = (float)x;
  uint32_t bits;
  memcpy(&bits, &near, sizeof bits);
  bits -= __builtin_fabs(near) > __builtin_fabs(x);
  memcpy(&near, &bits, sizeof near);
  return narrowed(near, near != x);
}
