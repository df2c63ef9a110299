/* Ends in the way that its argument names. The ways that begin with "late" wait for a file named "go". */
#include <signal.h>
#include <sys/wait.h>

#include "check.h"

static const char *way;

static int is(const char *name) { return !strcmp(way, name); }

static void run_children(void) {
    int status;
    fflush(stdout);
    if (!fork()) exit(5);
    wait(&status);
    CHECK(WEXITSTATUS(status) == 5);
    CHECK(system("test -z \"$FATNODE_APP\"") == 0);
}

int main(int argc, char **argv) {
    way = argv[1];
    MPI_Init(&argc, &argv);
    introduce(MPI_COMM_WORLD);
    while (!strncmp(way, "late", 4) && access("go", F_OK)) usleep(5000);
    if (is("late-crash")) raise(SIGKILL);
    if (is("abort")) MPI_Abort(MPI_COMM_WORLD, 9);
    MPI_Finalize();
    if (is("_exit")) _exit(4);
    if (is("children")) run_children();
    if (is("environment")) printf("%s\n", getenv(argv[2]));
    if (is("results")) fputs("from C\n", fopen("results", "w"));
    return is("status") ? 3 : 0;
}
