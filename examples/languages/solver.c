// A solver that offloads a function, writes a field and restarts from its checkpoints:
//   mpicc solver.c -o solver $(pkg-config --cflags --libs fatnode)
//   fatnode run --servers-per-node 1 -- ./solver STEPS
#include <fatnode.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 60, COLUMNS = 40 };

// Runs on a server, while the rank that called it computes.
static int report(fatnode_call call, void *context) {
    int64_t step;
    fatnode_segment part;
    double sum = 0;
    (void)context;
    fatnode_check(fatnode_arguments(call, &step, sizeof step));
    fatnode_check(fatnode_get_input(call, 0, &part));
    for (size_t i = 0; i < part.size / sizeof(double); i++) sum += ((double *)part.data)[i];
    printf("step %lld: one rank's sum is %.0f\n", (long long)step, sum);
    return FATNODE_OK;
}

static void solve(fatnode_offload offload, fatnode_handler reporter, MPI_Comm comm, int64_t steps) {
    int rank, ranks, resumes;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    size_t first = ROWS * rank / ranks, rows = ROWS * (rank + 1) / ranks - first;
    size_t shape[] = {ROWS, COLUMNS}, start[] = {first, 0}, count[] = {rows, COLUMNS};
    fatnode_layout layout = {.axes = 2, .shape = shape, .start = start, .count = count};
    double *u = calloc(rows * COLUMNS, sizeof *u);
    fatnode_segment field = fatnode_bytes(FATNODE_COPY, u, rows * COLUMNS * sizeof *u);

    fatnode_checkpoints checkpoints;
    int64_t step;
    fatnode_check(fatnode_checkpoints_open(offload, "checkpoints", NULL, &checkpoints));
    fatnode_check(fatnode_protect(checkpoints, "u", FATNODE_DOUBLE, field, &layout));
    fatnode_check(fatnode_restore(checkpoints, &step));
    fatnode_check(fatnode_was_used(checkpoints, &resumes));
    if (step < 0) step = 0;
    else if (rank == 0) printf("resumed at step %lld\n", (long long)step);

    fatnode_output output;
    fatnode_variable variable;
    fatnode_output_options options = {.existing = resumes ? FATNODE_RESUME : FATNODE_REFUSE, .resume_step = step};
    fatnode_check(fatnode_output_open(offload, "field.h5", &options, &output));
    fatnode_check(fatnode_declare(output, "u", FATNODE_DOUBLE, &layout, NULL, &variable));

    while (++step <= steps) {
        for (size_t i = 0; i < rows * COLUMNS; i++) u[i] += (double)(first * COLUMNS + i);
        fatnode_check(fatnode_start(reporter, &step, sizeof step, &field, 1, NULL));
        fatnode_check(fatnode_write(variable, step, field));
        if (step % 2 == 0) fatnode_check(fatnode_save(checkpoints, step));
    }
    fatnode_check(fatnode_finish(offload));
    free(u);
}

int main(int argc, char **argv) {
    fatnode_offload offload;
    fatnode_handler reporter;
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    fatnode_check(fatnode_create(&offload));
    fatnode_check(fatnode_use_checkpoints(offload));
    fatnode_check(fatnode_register(offload, "report", report, NULL, &reporter));
    fatnode_check(fatnode_split(offload, MPI_COMM_WORLD, &comm));
    if (comm != MPI_COMM_NULL) solve(offload, reporter, comm, argc > 1 ? atoi(argv[1]) : 10);
    return MPI_Finalize();
}
