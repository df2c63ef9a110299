/* The time of an 8-byte message between ranks 0 and 1: pingpong [ROUND_TRIPS]
 *
 * Prints the one-way time, and that of a call that moves nothing, in nanoseconds.
 * Each is the median over short batches, so an interruption spoils only one batch.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 101 };

static int rank;
static double payload;

static void exchange(int peer) {
    if (rank == 0) MPI_Send(&payload, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(&payload, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank != 0) MPI_Send(&payload, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double half_exchange_ns(int peer, long exchanges) {
    long per_batch = exchanges / BATCHES + 1;
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = MPI_Wtime();
        for (long i = 0; i < per_batch; i++) exchange(peer);
        times[batch] = (MPI_Wtime() - start) * 1e9 / (2.0 * per_batch);
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    return times[BATCHES / 2];
}

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long round_trips = argc > 1 ? atol(argv[1]) : 200000;
    if (size != 2 || round_trips < 1) {
        if (rank == 0) fprintf(stderr, "usage: mpiexec -n 2 pingpong [ROUND_TRIPS]\n");
        MPI_Finalize();
        return 2;
    }
    double one_way = half_exchange_ns(1 - rank, round_trips);
    double empty_call = half_exchange_ns(MPI_PROC_NULL, round_trips);
    if (rank == 0) printf("one_way_ns %.2f\nempty_call_ns %.2f\n", one_way, empty_call);
    MPI_Finalize();
    return 0;
}
