// Checks of conditions and of the errors that runtime calls return.
#include <cstdio>
#include <cstdlib>

#define CHECK(condition)                                       \
  do {                                                         \
    if (!(condition)) {                                        \
      printf("%s:%d: %s\n", __FILE__, __LINE__, #condition);   \
      exit(1);                                                 \
    }                                                          \
  } while (0)

// The call returns the error, and cudaGetLastError then reports it once.
#define FAILS(call, error) \
  CHECK((call) == (error) && cudaGetLastError() == (error) && cudaGetLastError() == cudaSuccess)

#define OK(call) FAILS(call, cudaSuccess)
