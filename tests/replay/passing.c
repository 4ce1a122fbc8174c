// Both sides of calls whose convention is more than their MLIR types say.
#include <stdio.h>
typedef struct { double a[5]; } big;
typedef struct { float x, y; } pair;
pair swap(pair);
big make(int);
double total(big);
int call_back(int), widen(unsigned char);
double last(big);

#ifdef CALLER
int widen(unsigned char c) { return c; }
double last(big b) { return b.a[4]; }
int main(void) {
  pair p = swap((pair){1, 2});
  big b = make(3);
  double sum = total(b);
  printf("%g %g %g %g %d\n", p.x, p.y, sum, b.a[0], call_back(2));
}
#else
pair swap(pair p) { return (pair){p.y, p.x}; }
big make(int k) { return (big){{0, k, 2 * k, 3 * k, 4 * k}}; }
double total(big b) {
  for (int i = 1; i < 5; i++) b.a[0] += b.a[i];
  return b.a[0];
}
int call_back(int k) { return widen(k * 229) + last(make(k)); }
#endif
