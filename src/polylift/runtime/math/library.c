/* The vector math library: the one translation unit, compiled to bitcode once per CPU.
 *
 * Each function is written once, over the type `real`, and instantiated for float and double, as
 * one scalar and as one register of VECTOR_BITS: __polylift_expf_v1, __polylift_expf_v16,
 * __polylift_exp_v1, __polylift_exp_v8. Both widths perform the same operations on a lane, so
 * their results agree bit for bit (but for which NaN), given -ffp-contract=off.
 *
 * Any bit pattern is a valid argument. Rounding is assumed to be to nearest. */

#if VECTOR_BITS == 128
#define FLOAT_LANES 4
#define DOUBLE_LANES 2
#elif VECTOR_BITS == 256
#define FLOAT_LANES 8
#define DOUBLE_LANES 4
#elif VECTOR_BITS == 512
#define FLOAT_LANES 16
#define DOUBLE_LANES 8
#else
#error "VECTOR_BITS must be 128, 256 or 512"
#endif

#include "coefficients.h"
#include "language.h"

/* The slow paths of each instance call earlier ones. */
#define IS_DOUBLE 1
#define LANES 1
#include "instance.h"

#define IS_DOUBLE 1
#define LANES DOUBLE_LANES
#include "instance.h"

#define IS_DOUBLE 0
#define LANES 1
#include "instance.h"

#define IS_DOUBLE 0
#define LANES FLOAT_LANES
#include "instance.h"
