// C's side of the `bindings.*` rows. It does what src/bin/bindings-ranks.rs does.
#include <fatnode.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 20000, LEN = 32 << 20 };
static fatnode_handler echo, take;
static double *field;

static int run_echo(fatnode_call call, void *context) {
    double values[8];
    int status = fatnode_arguments(call, values, sizeof values);
    return status ? status : fatnode_reply(call, values, sizeof values);
}

static int run_take(fatnode_call call, void *context) {
    fatnode_segment input;
    return fatnode_get_input(call, 0, &input);
}

static double round_trip(int unused) {
    double values[8] = {0.5}, start = MPI_Wtime();
    for (int round = 0; round < ROUNDS; round++) {
        fatnode_request request;
        if (fatnode_start(echo, values, sizeof values, NULL, 0, &request) || fatnode_wait_reply(&request, values, sizeof values, NULL))
            fatnode_abort(fatnode_last_error());
    }
    return (MPI_Wtime() - start) / ROUNDS;
}

static double stall(fatnode_mode mode) {
    fatnode_segment segment = fatnode_bytes(mode, field, LEN * sizeof *field);
    fatnode_request request;
    usleep(5000);
    double start = MPI_Wtime();
    fatnode_check(fatnode_start(take, NULL, 0, &segment, 1, &request));
    double seconds = MPI_Wtime() - start;
    fatnode_check(fatnode_wait(&request));
    return seconds;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void print_typical(int repeats, double (*measure)(int), int argument) {
    double samples[repeats];
    for (int i = 0; i < repeats; i++) samples[i] = measure(argument);
    qsort(samples, repeats, sizeof *samples, ascending);
    printf("%f ", 1e6 * samples[repeats / 2]);
}

int main(int argc, char **argv) {
    fatnode_offload offload;
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    fatnode_check(fatnode_create(&offload));
    fatnode_check(fatnode_register(offload, "echo", run_echo, NULL, &echo));
    fatnode_check(fatnode_register(offload, "take", run_take, NULL, &take));
    fatnode_check(fatnode_split(offload, MPI_COMM_WORLD, &comm));
    if (comm != MPI_COMM_NULL) {
        print_typical(21, round_trip, 0);
        fatnode_check(fatnode_alloc(offload, LEN * sizeof *field, &field));
        for (int i = 0; i < LEN; i++) field[i] = 1;
        print_typical(9, stall, FATNODE_COPY);
        print_typical(31, stall, FATNODE_SHARE);
        fatnode_check(fatnode_finish(offload));
    }
    return MPI_Finalize();
}
