/* Everything that CUDA device code may use without including a header.
 *
 * This file must come before any C++ standard header. <cmath>, <cstdlib> and their kin import the
 * C library's names into std with using-declarations, which see only the overloads declared so far.
 */
#ifndef POLYLIFT_DEVICE_H
#define POLYLIFT_DEVICE_H

#include "../vector_functions.h"

#if defined(__CUDA__) && defined(__cplusplus)

#include "primitives.h"

#include "builtin_variables.h"
#include "libc.h"
#include "libm.h"
#include "standard_library.h"

#include "atomics.h"
#include "barriers.h"
#include "extended_math.h"
#include "integer.h"
#include "warp.h"

/* nvcc accepts these with a warning at most; clang's default is an error, or noise. */
#pragma clang diagnostic ignored "-Wc++11-narrowing"
#pragma clang diagnostic ignored "-Wregister"
#pragma clang diagnostic ignored "-Wreserved-user-defined-literal"
#pragma clang diagnostic ignored "-Wmissing-template-arg-list-after-template-kw"
#pragma clang diagnostic ignored "-Winvalid-constexpr"
#pragma clang diagnostic ignored "-Wduplicate-decl-specifier"
#pragma clang diagnostic ignored "-Wvla-cxx-extension"

#endif
#endif
