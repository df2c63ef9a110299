// Starts and ends MPI outside main, and throws from an error handler.
#include <iostream>

#include "check.h"

static struct Environment {
    Environment() { MPI_Init(nullptr, nullptr); }
    ~Environment() { MPI_Finalize(); }
} environment;

static void raise_error(MPI_Comm *comm, int *, ...) { throw *comm == MPI_COMM_WORLD; }

int main() {
    std::ios::sync_with_stdio(false);
    std::cout << "rank " << rank_in(MPI_COMM_WORLD) << " of " << count_ranks(MPI_COMM_WORLD) << '\n';
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(raise_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
    } catch (bool on_world) {
        return !on_world;
    }
    return 1;
}
