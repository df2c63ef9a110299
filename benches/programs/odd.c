// C's side of the `interfaces.*` rows. It does what src/bin/odd-ranks.rs does.
#include <fatnode.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 8 };

static int run_take(fatnode_call call, void *context) { return FATNODE_OK; }

static void measure(fatnode_offload offload, fatnode_handler take, const char *feature, size_t count, size_t len) {
    const int calls = !strcmp(feature, "call"), writes = !strcmp(feature, "output");
    float *values = malloc((1 + count * len) * sizeof *values);
    for (size_t i = 0; i <= count * len; i++) values[i] = 1;
    fatnode_segment parts[count];
    fatnode_request requests[count];
    fatnode_variable variables[count];
    fatnode_output output;
    fatnode_checkpoints saves;
    fatnode_layout layout = {.axes = 1, .shape = &len, .start = &(size_t){0}, .count = &len};
    fatnode_check(fatnode_output_open(offload, "odd.h5", NULL, &output));
    fatnode_check(fatnode_checkpoints_open(offload, "checkpoints", NULL, &saves));
    for (size_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "v%zu", i);
        parts[i] = fatnode_bytes(FATNODE_COPY, values + 1 + i * len, len * sizeof *values);
        if (writes) fatnode_check(fatnode_declare(output, name, FATNODE_FLOAT, &layout, NULL, &variables[i]));
        else fatnode_check(fatnode_protect(saves, name, FATNODE_FLOAT, parts[i], NULL));
    }
    for (int step = 0; step < STEPS; step++) {
        double start = MPI_Wtime();
        for (size_t i = 0; calls && i < count; i++) fatnode_check(fatnode_start(take, NULL, 0, &parts[i], 1, &requests[i]));
        for (size_t i = 0; writes && i < count; i++) fatnode_check(fatnode_write(variables[i], step, parts[i]));
        if (!calls && !writes) fatnode_check(fatnode_save(saves, step));
        printf("%f ", 1e6 * (MPI_Wtime() - start));
        fatnode_check(calls ? fatnode_wait_all(requests, count) : writes ? fatnode_output_flush(output) : fatnode_checkpoints_wait(saves));
    }
    fatnode_check(fatnode_finish(offload));
    free(values);
}

int main(int argc, char **argv) {
    fatnode_offload offload;
    fatnode_handler take;
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    fatnode_check(fatnode_create(&offload));
    fatnode_check(fatnode_use_checkpoints(offload));
    fatnode_check(fatnode_register(offload, "take", run_take, NULL, &take));
    fatnode_check(fatnode_split(offload, MPI_COMM_WORLD, &comm));
    if (comm != MPI_COMM_NULL) measure(offload, take, argv[1], atol(argv[2]), atol(argv[3]));
    return MPI_Finalize();
}
