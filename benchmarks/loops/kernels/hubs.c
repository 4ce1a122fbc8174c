/* A round of the hubs and authorities ranking: a matrix and its transpose, each times a vector. */
#define PAGES 2500

double links[PAGES][PAGES], hub[PAGES], authority[PAGES], new_hub[PAGES], new_authority[PAGES];

void hubs(void) {
  for (int from = 0; from < PAGES; from++) {
    double score = 0;
    for (int to = 0; to < PAGES; to++) score += links[from][to] * authority[to];
    new_hub[from] = score;
  }
  for (int to = 0; to < PAGES; to++) {
    double score = 0;
    for (int from = 0; from < PAGES; from++) score += links[from][to] * hub[from];
    new_authority[to] = score;
  }
}
