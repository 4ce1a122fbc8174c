// Loop nests as C++ programs have them. A comment names what each must become.
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <vector>

#include "check.h"

template <class T> class Matrix {
public:
  Matrix(size_t rows, size_t columns) : rows_(rows), columns_(columns), values_(rows * columns) {}
  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  T &operator()(size_t i, size_t j) { return values_[i * columns_ + j]; }
  const T &operator()(size_t i, size_t j) const { return values_[i * columns_ + j]; }
  T *data() { return values_.data(); }

  Matrix operator*(const Matrix &other) const {
    if (columns_ != other.rows_) throw std::invalid_argument("shapes");
    Matrix product(rows_, other.columns_);
    for (size_t i = 0; i < rows(); i++) // polyhedral
      for (size_t j = 0; j < other.columns(); j++)
        for (size_t k = 0; k < columns(); k++) product(i, j) += (*this)(i, k) * other(k, j);
    return product;
  }

private:
  size_t rows_, columns_;
  std::vector<T> values_;
};

void convolve(std::vector<double> &out, const std::vector<double> &in, const std::vector<double> &taps) {
  for (size_t i = 0; i < out.size(); i++) // polyhedral
    for (size_t k = 0; k < taps.size(); k++) out[i] += in[i + k] * taps[k];
}

using Grid = std::array<std::array<double, 40>, 40>;

void shortest(Grid &d) {
  for (int k = 0; k < 40; k++) // polyhedral
    for (int i = 0; i < 40; i++)
      for (int j = 0; j < 40; j++) d[i][j] = std::min(d[i][j], std::abs(d[i][k]) + std::abs(d[k][j]));
}

template <class F> void each_cell(int n, F f) {
  for (int j = 0; j < n; j++) // polyhedral
    for (int i = 0; i < n; i++) f(i, j);
}

using Rows = std::vector<std::vector<double>>;

void add_transposed(Rows &y, const Rows &x) {
  for (size_t i = 0; i < y.size(); i++) // polyhedral
    for (size_t j = 0; j < x.size(); j++) y[i][j] += x[j][i];
}

struct Noisy {
  ~Noisy() { puts("unwound"); }
};

void throws_later(int n, double *x) {
  Noisy noisy;
  for (int j = 0; j < n; j++) // polyhedral
    for (int i = 0; i < n; i++) x[i * n + j] *= j;
  throw std::runtime_error("after the nest");
}

void checked(int n, std::vector<double> &x) {
  for (int j = 0; j < n; j++) // unchanged: the call of
    for (int i = 0; i < n; i++) x.at(i * n + j) = i;
}

int main() {
  int n = unknown(33);
  Matrix<double> a(n, n + 2), b(n + 2, n + 5);
  filled(a.data(), n * (n + 2)), filled(b.data(), (n + 2) * (n + 5));
  show("product", (a * b).data(), n * (n + 5) * sizeof(double));

  std::vector<double> in(700), out(600), taps(n), none;
  filled(in.data(), 700), filled(taps.data(), n);
  convolve(out, in, taps), show("convolve", out.data(), 600 * sizeof(double));
  convolve(out, none, none), convolve(none, none, taps);

  Rows x(n, taps), y(n, taps);
  add_transposed(y, x), x[5].swap(x[6]), x[5][1] = 1, add_transposed(y, x);
  for (const auto &row : y) show("row", row.data(), n * sizeof(double));

  Grid grid;
  filled(&grid[0][0], 1600), shortest(grid), show("shortest", &grid, sizeof grid);

  std::unique_ptr<double[]> cells(new double[n * n]);
  double scale = in[3];
  each_cell(n, [&](int i, int j) { cells[i * n + j] = scale * in[i] - in[j]; });
  try {
    throws_later(n, cells.get());
  } catch (const std::runtime_error &error) {
    show(error.what(), cells.get(), n * n * sizeof(double));
  }
  try {
    checked(n, in);
  } catch (const std::out_of_range &) {
    show("out of range", in.data(), 700 * sizeof(double));
  }
}
