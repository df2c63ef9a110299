/* adios FILE: the microseconds that each of some steps of 256 MiB stands still in ADIOS2's
   asynchronous BP5 engine. */
#include <adios2_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e6 * time.tv_sec + 1e-3 * time.tv_nsec;
}

int main(int argc, char **argv) {
    const size_t shape[] = {256, 256, 512}, start[] = {0, 0, 0}, cells = 256 * 256 * 512;
    double *field = malloc(cells * sizeof *field);
    if (argc != 2 || !field) return 2;
    adios2_adios *adios = adios2_init_serial();
    adios2_io *io = adios2_declare_io(adios, "output");
    adios2_set_engine(io, "BP5");
    adios2_set_parameter(io, "AsyncWrite", "true");
    adios2_variable *variable =
        adios2_define_variable(io, "field", adios2_type_double, 3, shape, start, shape, adios2_constant_dims_true);
    adios2_engine *engine = adios2_open(io, argv[1], adios2_mode_write);
    for (int step = 0; step < 5; step++) {
        for (size_t cell = 0; cell < cells; cell++) field[cell] = step;
        adios2_step_status status;
        double before = now();
        if (adios2_begin_step(engine, adios2_step_mode_append, -1, &status) ||
            adios2_put(engine, variable, field, adios2_mode_deferred) || adios2_end_step(engine))
            return 1;
        printf("%f\n", now() - before);
        sleep(1); /* Lets the write finish, as a computation would. */
    }
    return adios2_close(engine) || adios2_finalize(adios);
}
