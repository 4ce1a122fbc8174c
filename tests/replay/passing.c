// Both sides of calls whose convention is more than their MLIR types say.
#include <stdio.h>
typedef struct { double a[5]; } big;
typedef struct { float x, y; } pair;
pair swap(pair);
big make(int);
double total(big);
int call_back(int), widen(unsigned char);
double last(big);
double through(pair (*)(pair), big (*)(int), double (*)(big), int (*)(signed char));

#ifdef CALLER
int widen(unsigned char c) { return c; }
double last(big b) { return b.a[4]; }
static int halve(signed char c) { return c / 2; }
int main(void) {
  pair p = swap((pair){1, 2});
  big b = make(3);
  double sum = total(b);
  printf("%g %g %g %g %d ", p.x, p.y, sum, b.a[0], call_back(2));
  printf("%g\n", through(swap, make, last, halve));
}
#else
pair swap(pair p) { return (pair){p.y, p.x}; }
big make(int k) { return (big){{0, k, 2 * k, 3 * k, 4 * k}}; }
double total(big b) {
  for (int i = 1; i < 5; i++) b.a[0] += b.a[i];
  return b.a[0];
}
int call_back(int k) { return widen(k * 229) + last(make(k)); }
double through(pair (*turn)(pair), big (*build)(int), double (*pick)(big), int (*half)(signed char)) {
  pair p = turn((pair){1, 200});
  return p.x * 1000 + pick(build(p.y)) * 100 + half((int)p.x + 56 + 236) + 10;
}
#endif
