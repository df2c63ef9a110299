/* Starts MPI, keeps its core busy for so many seconds, and ends: member SECONDS */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double end = MPI_Wtime() + (argc > 1 ? atof(argv[1]) : 0);
    while (MPI_Wtime() < end) {}
    return MPI_Finalize();
}
