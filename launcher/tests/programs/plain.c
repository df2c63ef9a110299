/* An MPI program that knows nothing of fatnode. Each rank prints "RANK SIZE HOST CPU,CPU,".
 * The last rank then does what the argument says, while the others wait for it. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size;
    char line[8192], host[256];
    cpu_set_t cpus;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    gethostname(host, sizeof host);
    sched_getaffinity(0, sizeof cpus, &cpus);
    int length = sprintf(line, "%d %d %s ", rank, size, host);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus)) length += sprintf(line + length, "%d,", cpu);
    line[length++] = '\n';
    if (write(STDOUT_FILENO, line, length) != length) return 1;

    const char *action = argc > 1 && rank == size - 1 ? argv[1] : "";
    if (argc > 1) MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(action, "fail")) exit(3);
    if (!strcmp(action, "crash")) raise(SIGKILL);
    if (!strcmp(action, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (!strcmp(action, "walk-out")) exit(0);
    if (!strcmp(action, "hang")) pause();
    if (argc > 1) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
