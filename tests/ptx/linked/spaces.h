// What two files ask each other about addresses.
enum { SHARED = 1, CONSTANT = 2, GLOBAL = 4 };

__device__ __noinline__ int space_of(const void *pointer);
__device__ unsigned address_of(const void *pointer);
__device__ int load_shared(unsigned address);
__device__ int *other_tile();
__device__ void meet();
extern __constant__ int other_table[];
void ask_within_other(int *spaces);
