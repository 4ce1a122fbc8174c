/* Instantiates every function for the current IS_DOUBLE and LANES, and then undefines both. */

#if LANES == 1
typedef scalar real;
typedef PICK(unsigned, unsigned long) word;
typedef int truth;
typedef int integer;
#define ANY(condition) (condition)
#define LANE(x, i) (x)
#define CONVERT(x, type) ((type)(x))
#else
typedef scalar real __attribute__((ext_vector_type(LANES)));
typedef PICK(unsigned, unsigned long) word __attribute__((ext_vector_type(LANES)));
typedef PICK(int, long) truth __attribute__((ext_vector_type(LANES)));
typedef int integer __attribute__((ext_vector_type(LANES)));
#define ANY(condition) (__builtin_reduce_or(condition) != 0)
#define LANE(x, i) (x)[i]
#define CONVERT(x, type) __builtin_convertvector(x, type)
#endif

typedef struct {
    real high, low;
} pair;

#include "arithmetic.h"
#include "target.h"

#include "exponential.h"
#include "logarithm.h"

#include "algebraic.h"
#include "bessel.h"
#include "error_function.h"
#include "hyperbolic.h"
#include "inverse_trigonometric.h"
#include "power.h"
#include "trigonometric.h"
#if !IS_DOUBLE
#include "fast.h"
#endif

#undef ANY
#undef LANE
#undef CONVERT
#undef LANES
#undef IS_DOUBLE
