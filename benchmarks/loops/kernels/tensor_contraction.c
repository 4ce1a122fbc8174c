/* A ring term of coupled-cluster theory: two four-index tensors, summed over two indices. */
void tensor_contraction(int o, int v, double t[o][o][v][v], double w[o][v][v][o],
                        double r[o][o][v][v]) {
  for (int i = 0; i < o; i++)
    for (int j = 0; j < o; j++)
      for (int a = 0; a < v; a++)
        for (int b = 0; b < v; b++)
          for (int k = 0; k < o; k++)
            for (int c = 0; c < v; c++) r[i][j][a][b] += t[i][k][a][c] * w[k][b][c][j];
}
