/* Spends known least times inside and outside MPI, on two ranks.
 *
 * Rank 0 has three threads in MPI_Recv at once, while rank 1 sleeps for 300 ms. Rank 1 then uses MPI-IO, which
 * calls MPI itself, and both sleep for 100 ms.
 */
#include <pthread.h>

#include "check.h"

enum { THREADS = 3 };

/* One call, so that the thread is known to be inside MPI from the moment its message arrives. */
static void *ask_and_wait(void *unused) {
    MPI_Sendrecv(NULL, 0, MPI_INT, 1, 0, NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    if (rank_in(MPI_COMM_WORLD) == 0) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, ask_and_wait, NULL);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    } else {
        MPI_File file;
        for (int i = 0; i < THREADS; i++) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(300000);
        for (int i = 0; i < THREADS; i++) MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        MPI_File_close(&file);
    }
    usleep(100000);
    return MPI_Finalize();
}
