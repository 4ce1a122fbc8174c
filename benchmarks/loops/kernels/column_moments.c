/* The mean, variance and third central moment of each column. */
void column_moments(int rows, int columns, float data[rows][columns], float *mean, float *variance,
                    float *third) {
  for (int c = 0; c < columns; c++) {
    float sum = 0;
    for (int r = 0; r < rows; r++) sum += data[r][c];
    float centre = sum / rows, squares = 0, cubes = 0;
    for (int r = 0; r < rows; r++) {
      float deviation = data[r][c] - centre;
      squares += deviation * deviation;
      cubes += deviation * deviation * deviation;
    }
    mean[c] = centre;
    variance[c] = squares / rows;
    third[c] = cubes / rows;
  }
}
