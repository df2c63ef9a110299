/* The time of an 8-byte message between two ranks: pingpong [ROUND_TRIPS [MPI_SONAME]]
 *
 * Prints the one-way time, and that of a call that moves nothing, in nanoseconds. Each is a median over short batches.
 * Runs differ by more than a preloaded shim costs. So, given the name of the MPI library, every other batch calls that
 * directly, and the figures of those batches are printed too.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 101 };

struct route {
    const char *prefix;
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *receive;
    double times[BATCHES];
};

static int rank;

static double half_round_trip_ns(const struct route *route, int peer, long round_trips) {
    double payload = 0, start = MPI_Wtime();
    for (long i = 0; i < round_trips; i++) {
        if (rank == 0) route->send(&payload, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
        route->receive(&payload, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank != 0) route->send(&payload, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - start) * 1e9 / (2.0 * round_trips);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void measure(const char *name, struct route *routes, int count, int peer, long round_trips) {
    for (int batch = 0; batch < BATCHES; batch++)
        for (int i = 0; i < count; i++)
            routes[i].times[batch] = half_round_trip_ns(&routes[i], peer, round_trips / BATCHES + 1);
    for (int i = 0; i < count && rank == 0; i++) {
        qsort(routes[i].times, BATCHES, sizeof(double), ascending);
        printf("%s%s %.2f\n", routes[i].prefix, name, routes[i].times[BATCHES / 2]);
    }
}

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long round_trips = argc > 1 ? atol(argv[1]) : 200000;
    void *library = argc > 2 ? dlopen(argv[2], RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (size != 2 || round_trips < 1 || (argc > 2 && !library)) {
        if (rank == 0) fprintf(stderr, "usage: mpiexec -n 2 pingpong [ROUND_TRIPS [MPI_SONAME]]\n");
        MPI_Finalize();
        return 2;
    }
    struct route routes[2] = {{"", MPI_Send, MPI_Recv, {0}}};
    if (library) routes[1] = (struct route){"direct_", dlsym(library, "MPI_Send"), dlsym(library, "MPI_Recv"), {0}};
    measure("one_way_ns", routes, library ? 2 : 1, 1 - rank, round_trips);
    measure("empty_call_ns", routes, library ? 2 : 1, MPI_PROC_NULL, round_trips);
    return MPI_Finalize();
}
