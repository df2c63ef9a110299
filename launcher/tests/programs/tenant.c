/* One of several programs in a job: tenant [STATUS [FILE]]
 *
 * Each rank prints what it sees of its world, and a line of its standard input. It waits until FILE is there,
 * finalizes, prints "done" and exits with STATUS.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The value of whichever of two variables this MPI's launcher sets. */
static int from_environment(const char *open_mpi, const char *hydra) {
    return atoi(getenv(getenv(open_mpi) ? open_mpi : hydra));
}

int main(int argc, char **argv) {
    int rank, size, *appnum, is_set, one = 1, counted;
    int early_rank = from_environment("OMPI_COMM_WORLD_RANK", "PMI_RANK");
    char input[64] = "-", host[256];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &is_set);
    MPI_Allreduce(&one, &counted, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (early_rank != rank || from_environment("OMPI_COMM_WORLD_SIZE", "PMI_SIZE") != size || counted != size)
        MPI_Abort(MPI_COMM_WORLD, 99);

    gethostname(host, sizeof host);
    if (rank == 0 && getenv("READ_INPUT") && scanf("%63s", input) != 1) strcpy(input, "nothing");
    printf("rank %d of %d, app %d, input %s, on %s\n", rank, size, is_set ? *appnum : -1, input, host);
    fflush(stdout);
    while (argc > 2 && access(argv[2], F_OK) != 0) usleep(10000);
    MPI_Finalize();
    printf("done\n");
    return argc > 1 ? atoi(argv[1]) : 0;
}
