/* A user's own preloaded profiling tool. */
#include "check.h"

static int reductions, size_at_start;

int MPI_Init(int *argc, char ***argv) {
    int status = PMPI_Init(argc, argv);
    PMPI_Comm_size(MPI_COMM_WORLD, &size_at_start);
    return status;
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    reductions++;
    return PMPI_Allreduce(from, to, count, type, op, comm);
}

int MPI_Finalize(void) {
    PMPI_Allreduce(MPI_IN_PLACE, &reductions, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 0) printf("tool: %d reductions on %d ranks\n", reductions, size_at_start);
    return PMPI_Finalize();
}
