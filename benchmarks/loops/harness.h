/* What each program's generated `problem` is made of. */

#include <stddef.h>

enum type { FLOAT, DOUBLE, INT, LONG };

/* Fill an array with seeded values, and return it. With no `storage`, it comes from malloc.
   Reals lie between 0 and 1, and integers between 0 and 10,000. `lift` is added to every
   `stride`-th real, which is how a diagonal comes to dominate. */
void *array(void *storage, enum type type, size_t count, size_t stride, double lift);

void start_clock(void);
void stop_clock(void);

void problem(void);
