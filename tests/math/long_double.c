/* The C library's long double functions that NumPy does not offer, on arrays. */

#define ON_ARRAYS(name) \
    long double name##l(long double); \
    void name##_array(long double *x, long count) { \
        for (long i = 0; i < count; i++) x[i] = name##l(x[i]); \
    }

ON_ARRAYS(erf)
ON_ARRAYS(erfc)
ON_ARRAYS(exp10)
