/* The least and greatest of a grid of readings, their total, and how many pass a limit. */
void sensor_summary(int rows, int columns, int limit, const int *reading, long *summary) {
  int least = reading[0], greatest = reading[0];
  long total = 0, alarms = 0;
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < columns; c++) {
      int value = reading[r * columns + c];
      if (value < least) least = value;
      if (value > greatest) greatest = value;
      total += value;
      alarms += value > limit;
    }
  summary[0] = least;
  summary[1] = greatest;
  summary[2] = total;
  summary[3] = alarms;
}
