/* Preloaded after the shim, this makes an MPI that has no thread support. */
#include <mpi.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    (void)required;
    return PMPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, provided);
}
