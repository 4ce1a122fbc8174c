/* What a file of random loop nests calls. It is built with loop_harness.c. */

#include <math.h>
#include <stddef.h>

enum kind { DOUBLE, FLOAT, UNSIGNED, SMALL, SUM, SHORT, SIGNED_CHAR, UNSIGNED_CHAR };
enum edge { END, START };

/* Seeded elements, with an inaccessible page right at one edge. They last until `report`. */
void *buffer(enum kind kind, size_t count, enum edge edge);

/* Add a scalar to the hash. */
void keep_real(double value);
void keep_integer(long value);

/* Print the hash of the scalars and of every buffer. */
void report(const char *call);

/* Run one function's calls in a process of their own, so that a crash is laid to it alone. */
void isolate(const char *name, void (*calls)(void));
