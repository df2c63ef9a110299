/* A library that uses MPI, for loader.c. */
#include "check.h"

void run(void) {
    int initialized;
    MPI_Initialized(&initialized);
    if (!initialized) MPI_Init(NULL, NULL);
    introduce(MPI_COMM_WORLD);
    MPI_Finalize();
}
