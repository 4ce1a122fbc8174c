/* The scalar functions of library.c alone, for a GPU whose own library lacks some of them. */

#define VECTOR_BITS 128

#include "coefficients.h"
#include "language.h"

#define IS_DOUBLE 1
#define LANES 1
#include "instance.h"

#define IS_DOUBLE 0
#define LANES 1
#include "instance.h"

/* The Bessel functions J and Y, which a CPU takes from its C library. */

#define EULER 0.57721566490153286
#define TWO_OVER_PI 0.63661977236758134
#define FAR 25 /* from here on, Hankel's expansion reaches full precision */

struct bessel {
    double j, y;
};

static struct bessel far_out(int order, double x) {
    double p = 0, q = 0, term = 1, s = sin(x), c = cos(x);
    if (x == __builtin_inf()) return (struct bessel){0, 0};
    for (int k = 1; k < 24; k += 2) {
        p += term;
        term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
        q += term;
        term *= -(4 * order - (2 * k + 1) * (2 * k + 1)) / (8 * (k + 1) * x);
    }
    /* The cosine and the sine of x - (order / 2 + 1 / 4) pi, times the root of 2. */
    double cosine = order ? s - c : c + s, sine = order ? -c - s : s - c;
    double size = __builtin_sqrt(TWO_OVER_PI / 2) / __builtin_sqrt(x);
    return (struct bessel){size * (p * cosine - q * sine), size * (p * sine + q * cosine)};
}

/* J of any order by Miller's recurrence, and beside it Y of order 0 or 1 by Neumann's series. */
static struct bessel near_by(int order, double x) {
    double logarithm = __polylift_log_v1(x) + (EULER - 0.69314718055994531);
    if (x < 0x1p-32) {
        double j = 1;
        for (int k = 0; k < order && j; k++) j *= x / (2.0 * k + 2);
        return (struct bessel){j, order ? -TWO_OVER_PI / x : TWO_OVER_PI * logarithm};
    }
    double reach = order > x ? order : x;
    double above = 0, here = 1, wanted = 0, total = 0, even = 0, odd = 0;
    for (long k = (long)(reach + 8 + __builtin_sqrt(60 * reach)); k > 0; k--) {
        double below = 2 * k / x * here - above, weight = (k & 2 ? -2.0 : 2.0) / k;
        if (k == order) wanted = here;
        if (k % 2 == 0) total += 2 * here, even += weight * here, odd += weight * (below - above);
        double scale = __builtin_fabs(below) > 0x1p500 ? 0x1p-500 : 1;
        above = here * scale, here = below * scale;
        wanted *= scale, total *= scale, even *= scale, odd *= scale;
    }
    total += here;
    double y = order ? logarithm * above - here / x + odd : logarithm * here - 2 * even;
    return (struct bessel){(order ? wanted : here) / total, TWO_OVER_PI * y / total};
}

static struct bessel upwards(int order, double x) {
    struct bessel low = x < FAR ? near_by(0, x) : far_out(0, x);
    if (!order) return low;
    struct bessel high = x < FAR ? near_by(1, x) : far_out(1, x);
    for (int k = 1; k < order && high.y > -__builtin_inf(); k++) {
        struct bessel next = {2.0 * k / x * high.j - low.j, 2.0 * k / x * high.y - low.y};
        low = high, high = next;
    }
    return high;
}

__attribute__((noinline)) double __polylift_jn_v1(int order, double x) {
    if (order < 0 || x != x) return __builtin_nan("");
    double size = __builtin_fabs(x);
    double j = (size < FAR || order > size ? near_by(order, size) : upwards(order, size)).j;
    return order % 2 ? j * __builtin_copysign(1, x) : j;
}

__attribute__((noinline)) double __polylift_yn_v1(int order, double x) {
    if (order < 0 || !(x >= 0)) return __builtin_nan("");
    return x ? upwards(order, x).y : -__builtin_inf();
}

#define ORDERS(kind)                                                                      \
    double __polylift_##kind##0_v1(double x) { return __polylift_##kind##n_v1(0, x); }    \
    double __polylift_##kind##1_v1(double x) { return __polylift_##kind##n_v1(1, x); }    \
    float __polylift_##kind##0f_v1(float x) { return __polylift_##kind##n_v1(0, x); }     \
    float __polylift_##kind##1f_v1(float x) { return __polylift_##kind##n_v1(1, x); }     \
    float __polylift_##kind##nf_v1(int n, float x) { return __polylift_##kind##n_v1(n, x); }

ORDERS(j)
ORDERS(y)
