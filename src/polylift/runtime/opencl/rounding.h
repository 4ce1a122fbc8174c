/* Conversions to floating point in each rounding mode.
 *
 * The processor rounds to nearest. A directed result is that number or its neighbour, and a
 * number's neighbours are one away in its bits, from zero to infinity. */

enum { TO_NEAREST, TO_ZERO, UPWARD, DOWNWARD }; /* in the linker's order */

/* `above` and `below` compare the magnitude of `nearest` with that of the exact value. */
#define DIRECTED(T, S, U, ...)                                                       \
  HELPER T directed(T nearest, bool above, bool below, int mode) {                   \
    if (mode == TO_NEAREST) return nearest;                                          \
    bool outward = (mode != TO_ZERO) & (is_negative(nearest) == (mode == DOWNWARD)); \
    return AS(T, (U)(AS(U, nearest) + (outward & below) - (!outward & above)));      \
  }
EACH_REAL(DIRECTED)

#define NARROWED(nearest, x, mode) \
  directed(nearest, magnitude(nearest) > magnitude(x), magnitude(nearest) < magnitude(x), mode)

HELPER float to_float(double x, int mode) {
  float nearest = (float)x;
  return NARROWED(nearest, x, mode);
}

HELPER half to_half(float x, int mode) {
  half nearest = (half)x;
  return NARROWED(nearest, x, mode);
}

/* An inexact float with its last bit set lies on the same side of every half, and of every tie
 * between two, as the double does. */
HELPER half to_half(double x, int mode) {
  float chopped = to_float(x, TO_ZERO);
  return to_half(AS(float, AS(uint, chopped) | (chopped != x)), mode);
}
