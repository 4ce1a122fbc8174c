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
