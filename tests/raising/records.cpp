// Arrays that structs, containers and tables describe. With -DCALLER, a program that calls each
// function and prints what it leaves; given an argument, it also makes the arrays overlap.
#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>
#include <vector>
using std::size_t;
using Ints = std::vector<int>;

struct Matrix { int rows, columns, *data; };
struct Particle { float x, v; int turns; };
struct Grid { size_t n, m; float *old, *next, weight; double total; void step(); };
struct Node { Node *next; int value; };
extern int length, *values;
void transpose(Matrix *to, const Matrix *from), if_present(int n, Matrix *m), shrinking(Matrix *m);
void add(Ints &y, const Ints &x), doubled(Ints &y), through_globals(const int *x);
void drift(int n, Particle *p), copied(int n, Particle *p, const Particle *q);
void rows(int n, int **a, int **b), nested(std::vector<Ints> &a, int n), pivoting(int n, int **a);
void swapping(int turns, int n, int *a, int *b), chosen(int n, int which, int *a, int *b);
void window(int n, int k, int *a, const int *w), counted(const int *n, int *a);
void unread(int n, int wanted, Matrix *m, const Matrix *other), late(int n, Matrix *m);
void optional(int wanted, const int *sizes, int *a);
int local(int n), from_text(const char *text), listed(Node *node), stored(int n, Matrix *m);

#ifndef CALLER
void transpose(Matrix *to, const Matrix *from) {
  assert(to->rows == from->columns);
  for (int i = 0; i < to->rows; i++)
    for (int j = 0; j < to->columns; j++)
      to->data[i * to->columns + j] = from->data[j * from->columns + i];
}
void if_present(int n, Matrix *m) {
  for (int i = 0; i < n; i++)
    if (m) m->data[i] += m->rows;
}
void unread(int n, int wanted, Matrix *m, const Matrix *other) {
  for (int i = 0; i < n; i++) {
    if (wanted) m->data[i] += m->rows;
    if (wanted > 1 && m->rows == 0) m->data[i] += other->data[i];
  }
}
void late(int n, Matrix *m) {
  for (int i = 0; i < n; i++)
    if (i + n > 5) m->data[i] = i;
}
void optional(int wanted, const int *sizes, int *a) {
  int n = sizes[0];
  if (wanted)
    for (int i = 0; i < sizes[1]; i++) a[i] = n;
}
void shrinking(Matrix *m) {
  for (int i = 0; i < m->rows; i++) m->data[i] = m->rows--;
}
void add(Ints &y, const Ints &x) {
  for (size_t i = 1; i < y.size(); i++) y[i] += x[i - 1];
}
void doubled(Ints &y) {
  for (int &each : y) each *= 2;
}
void through_globals(const int *x) {
  for (int i = 0; i < length; i++) values[i] = x[i] - 1;
}
void Grid::step() {
  for (size_t i = 1; i + 1 < n; i++)
    for (size_t j = 0; j < m; j++)
      total += next[i * m + j] = weight * (old[(i - 1) * m + j] + old[(i + 1) * m + j]);
}
void drift(int n, Particle *p) {
  for (int i = 0; i < n; i++) p[i].x += p[i].v, p[i].turns++;
}
void copied(int n, Particle *p, const Particle *q) {
  for (int i = 0; i < n; i++) p[i] = q[n - 1 - i], p[i].x *= 2;
}
void rows(int n, int **a, int **b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] += b[j][i] + b[0][j];
}
void nested(std::vector<Ints> &a, int n) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] += std::max(a[i - 1][j], a[i][0]);
}
void pivoting(int n, int **a) {
  for (int i = 1; i < n; i++) {
    int *before = a[i];
    std::swap(a[i], a[i - 1]);
    for (int j = 1; j < n; j++) a[i - 1][j] += before[j - 1];
  }
}
void swapping(int turns, int n, int *a, int *b) {
  for (int t = 0; t < turns; t++) {
    for (int i = 1; i < n - 1; i++) b[i] = a[i - 1] - a[i + 1];
    std::swap(a, b);
  }
}
void chosen(int n, int which, int *a, int *b) {
  int *from = which ? a : b;
  for (int i = 1; i < n; i++) a[i] += from[i - 1];
}
void window(int n, int k, int *a, const int *w) {
  for (int i = 0; i < n; i++)
    for (int y = -(k / 2); y <= k / 2; y++)
      for (int x = -(k / 2); x <= k / 2; x++) a[i] += w[(y + k / 2) * k + x + k / 2];
}
void counted(const int *n, int *a) {
  for (int i = 0; i < *n; i++) a[i] = 2;
}
int local(int n) {
  Ints a(n), b(n, 3);
  for (int i = 1; i < n; i++) a[i] = a[i - 1] + b[i];
  return a[n - 1];
}
int from_text(const char *text) {
  if (!text) return puts("no size");
  size_t n = atoi(text);
  int *a = (int *)calloc(n * n, sizeof(int)), sum = 0;
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j <= i; j++) a[i * n + j] = i - j;
  for (size_t i = 0; i < n; i++) sum += a[i * n];
  free(a);
  return sum;
}
int listed(Node *node) {
  int sum = 0;
  for (; node; node = node->next) sum += node->value;
  return sum;
}
int stored(int n, Matrix *m) {
  int a[8] = {1};
  m->data = a + 1;
  srand(n), getenv("HOME");
  for (int i = 0; i < n; i++) m->data[i] = a[i] + 1;
  return a[n];
}
#else
int length, *values;
static int memory[200], *const a = memory, *const b = memory + 100;

static void show(const char *name, long more = 0) {
  unsigned long sum = more;
  for (int i = 0; i < 200; i++) sum = sum * 31 + memory[i], memory[i] = i * 7 % 11;
  printf("%s %lu\n", name, sum);
}
#define RUN(call) (call), show(#call)

int main(int overlapping, char **) {
  show("start");
  Matrix to{3, 4, a}, from{4, 3, b}, list{9, 1, a};
  RUN(transpose(&to, &from)), RUN(if_present(5, nullptr)), RUN(if_present(5, &to));
  RUN(shrinking(&list));
  Ints y(b, b + 9), x(a, a + 9), none;
  add(y, x), doubled(y), add(none, x), doubled(none), show("vectors", y[8] + 100 * y[1]);
  length = 7, values = a, RUN(through_globals(b));
  float field[40];
  std::copy(a, a + 40, field);
  Grid grid{4, 5, field, field + 20, 0.5f, 1};
  grid.step(), show("step", grid.total * 2 + field[27] * 200);
  Particle p[3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}, q[3];
  drift(3, p), copied(3, q, p), show("particles", q[0].x + 100 * q[2].turns + 1000 * q[1].v);
  int *first[] = {a, a + 10, a + 5}, *second[] = {b + 20, b, b + 10};
  RUN(rows(3, first, second)), RUN(pivoting(3, first));
  std::vector<Ints> table(4, x);
  nested(table, 4), show("nested", table[3][2]);
  RUN(swapping(3, 9, a, b)), RUN(chosen(9, 0, a, b)), RUN(chosen(9, 1, a, b));
  RUN(window(4, 3, a, b)), RUN(counted(b + 2, a));
  Node last{nullptr, 4}, head{&last, 3};
  show("results", local(5) + 100 * from_text("6") + 10000 * listed(&head) + from_text(nullptr));
  show("stored", stored(6, &list));
  if (overlapping < 2) return 0;
  to.data = from.data, RUN(transpose(&to, &from));
  list = {5, 1, &list.rows}, if_present(2, &list), show("into itself", list.columns);
  add(y, y), show("one vector", y[8]);
  length = 5, values = &length, b[0] = 1, through_globals(b), show("its own length", length);
  grid.next = field, grid.step(), show("in place", field[12] * 4);
  copied(3, p, p), show("mirrored", p[2].x);
  RUN(rows(3, first, first)), RUN(swapping(2, 9, a, a + 1));
  RUN(window(4, 4, a, b)), RUN(counted(a + 3, a));
  // What the source never reads need not be there.
  char *pages = (char *)mmap(0, 1 << 17, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Matrix *gone = (Matrix *)(pages + (1 << 16)), m{3, 1, a}, empty{0, 0, a};
  mprotect(gone, 1 << 16, PROT_NONE);
  RUN(if_present(0, gone)), RUN(unread(0, 2, gone, gone)), RUN(unread(4, 0, gone, gone));
  RUN(unread(4, 2, &m, gone)), RUN(unread(4, 2, &empty, &from));
  RUN(late(3, gone)), RUN(late(5, &m)), RUN(late(7, &m));
  RUN(optional(0, (int *)gone - 1, a)), RUN(optional(1, b + 1, a));
}
#endif
