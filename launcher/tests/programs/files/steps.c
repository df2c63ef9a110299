// An MPI program that does little but write a series of files.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  static char row[4096];
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 4; step++) {
    char name[16];
    sprintf(name, "step%d.bin", step);
    FILE *file = fopen(name, "w");
    for (int rows = 0; rows < 2048; rows++) fwrite(row, 1, sizeof row, file);
    if (fclose(file)) return 1;
  }
  return MPI_Finalize();
}
