/* What the C and C++ test programs share. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(70)))

static inline int rank_in(MPI_Comm comm) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

/* The size as a collective finds it. */
static inline int count_ranks(MPI_Comm comm) {
    int one = 1, count, size;
    MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm);
    MPI_Comm_size(comm, &size);
    CHECK(count == size);
    return count;
}

static inline void introduce(MPI_Comm comm) { printf("rank %d of %d\n", rank_in(comm), count_ranks(comm)); }
