/* The math functions that CUDA adds to C's, with the host versions that nvcc provides. */
#ifndef POLYLIFT_EXTENDED_MATH_H
#define POLYLIFT_EXTENDED_MATH_H

__POLYLIFT_UNARY_OP(rsqrt)
__POLYLIFT_UNARY_OP(rcbrt)
__POLYLIFT_UNARY_OP(sinpi)
__POLYLIFT_UNARY_OP(cospi)
__POLYLIFT_UNARY_OP(erfinv)
__POLYLIFT_UNARY_OP(erfcinv)
__POLYLIFT_UNARY_OP(erfcx)
__POLYLIFT_UNARY_OP(normcdf)
__POLYLIFT_UNARY_OP(normcdfinv)
__POLYLIFT_UNARY_OP(cyl_bessel_i0)
__POLYLIFT_UNARY_OP(cyl_bessel_i1)
#undef __POLYLIFT_UNARY_OP

#endif
