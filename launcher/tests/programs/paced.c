/* An MPI program whose timing is known, because it only sleeps.
 *
 *   paced RANKS SERIAL PARALLEL [SKEW]
 *
 * Rank r takes SERIAL + PARALLEL/RANKS + r*SKEW seconds. RANKS must be the size of its world. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (atoi(argv[1]) != size) {
        fprintf(stderr, "built for %s ranks, not %d\n", argv[1], size);
        MPI_Finalize();
        return 3;
    }
    double seconds = atof(argv[2]) + atof(argv[3]) / size + (argc > 4 ? rank * atof(argv[4]) : 0);
    double began = MPI_Wtime();
    usleep(seconds * 1e6);
    if (rank == 0) printf("took %f s\n", MPI_Wtime() - began);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
