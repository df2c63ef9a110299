// Uses all of the output and checkpoint services from C, with two clients. check_services.py reads the files.
#include "expect.h"

static fatnode_offload offload;
static fatnode_transform scale;
static int rank;

#define COPY(array) fatnode_bytes(FATNODE_COPY, array, sizeof array)
#define SIZES(...) ((size_t[]){__VA_ARGS__})

static int sum_and_scale(const void *arguments, const void *input, size_t size, void *output, size_t room, void *context) {
    double sum = 0;
    (void)context;
    EXPECT(room == sizeof sum);
    for (size_t i = 0; i < size / sizeof(int); i++) sum += ((const int *)input)[i];
    *(double *)output = sum * *(const double *)arguments;
    return FATNODE_OK;
}

static fatnode_variable declare(fatnode_output output, const char *name, fatnode_type type, const fatnode_layout *layout,
                                fatnode_variable_options options) {
    fatnode_variable variable;
    OK(fatnode_declare(output, name, type, layout, &options, &variable));
    return variable;
}

static void write_hdf5(void) {
    const size_t own = (size_t)rank;
    double range[] = {0.5, 2.5}, factor = rank + 1, energy[] = {rank + 1}, (*grid)[4];
    int x[] = {10, 20, 30}, gap = -7, mesh[] = {10 * rank, 99, 10 * rank + 1}, raw[] = {1, 2, 3};
    int16_t blocks[] = {(int16_t)(10 * rank), (int16_t)(10 * rank + 1)};
    fatnode_attribute attributes[] = {{.name = "title", .text = "two clients"}, {"range", NULL, FATNODE_DOUBLE, range, 2}};
    fatnode_output_options options = {.compression = 1, .time_units = "days since 2000-01-01", .calendar = "noleap",
                                      .attributes = attributes, .attribute_count = 2};
    fatnode_layout rows = {2, SIZES(4, 3), SIZES(2 * own, 0), SIZES(2, 3), SIZES(0, 1), SIZES(1, 0), 0, NULL, 0, 0, 0},
                   nodes = {.axes = 1, .shape = SIZES(5), .indices = SIZES(3 + own, FATNODE_GHOST, own), .index_count = 3},
                   cyclic = {.axes = 1, .shape = SIZES(4), .start = SIZES(own, own + 2), .count = SIZES(1, 1), .blocks = 2},
                   one_each = {.axes = 1, .shape = SIZES(2), .start = &own, .count = SIZES(1)},
                   axis = {.axes = 1, .shape = SIZES(3)}, all = {.axes = 1, .shape = SIZES(3), .count = SIZES(3)};
    typedef fatnode_variable_options with;
    fatnode_output output;
    fatnode_variable v[6], refused;
    int64_t durable;
    OK(fatnode_output_open(offload, "a.h5", &options, &output));
    FAILS(fatnode_declare(output, "twice", FATNODE_INT8, &all, NULL, &refused), FATNODE_ERROR_HANDLER, "overlap");
    REFUSED(fatnode_declare(output, "odd", 77, &all, NULL, &refused), "files hold only");
    v[0] = declare(output, "x", FATNODE_INT32, &axis, (with){.dimensions = (const char *[]){"x"}, .replicated = 1, .constant = 1});
    v[1] = declare(output, "grid", FATNODE_DOUBLE, &rows, (with){.units = "K", .dimensions = (const char *[]){"y", "x"}, .single_precision = 1});
    v[2] = declare(output, "mesh", FATNODE_INT32, &nodes, (with){.fill = &gap});
    v[3] = declare(output, "blocks", FATNODE_INT16, &cyclic, (with){0});
    v[4] = declare(output, "energy", FATNODE_DOUBLE, NULL, (with){.combine = FATNODE_SUM});
    v[5] = declare(output, "scaled", FATNODE_DOUBLE, &one_each, (with){.transform = scale, .arguments = &factor, .arguments_size = 8});

    OK(fatnode_alloc(offload, 3 * sizeof *grid, &grid));
    for (int i = 0; i < 12; i++) grid[i / 4][i % 4] = 6 * rank + 3 * (i / 4) + i % 4 - 1;
    REFUSED(fatnode_write(v[1], 1, COPY(energy)), "has 12 elements with its ghosts, not 1");
    REFUSED(fatnode_write(v[4], -1, COPY(energy)), "steps count from 0");
    OK(fatnode_write_constant(v[0], COPY(x)));
    OK(fatnode_output_set_time(output, 1, 0.25));
    OK(fatnode_write(v[1], 1, fatnode_bytes(FATNODE_SHARE, grid, 3 * sizeof *grid)));
    OK(fatnode_write(v[2], 1, fatnode_bytes(FATNODE_BORROW, mesh, sizeof mesh)));
    OK(fatnode_write(v[3], 1, COPY(blocks)));
    OK(fatnode_write(v[4], 1, COPY(energy)));
    OK(fatnode_write(v[5], 1, COPY(raw)));
    OK(fatnode_output_wait(output, 1));
    OK(fatnode_output_durable(output, &durable));
    EXPECT(durable == 1);
    OK(fatnode_output_start_file(output, "b.h5"));
    OK(fatnode_write(v[1], 2, fatnode_bytes(FATNODE_COPY, grid, 3 * sizeof *grid)));
    OK(fatnode_output_end_step(output));
    OK(fatnode_output_flush(output));
    OK(fatnode_output_close(output));
    REFUSED(fatnode_write(v[4], 3, COPY(energy)), "variable handle is stale");
    FAILS(fatnode_output_open(offload, "a.h5", NULL, &output), FATNODE_ERROR_HANDLER, "a.h5");
}

static void write_and_read(void) {
    fatnode_output output;
    fatnode_prefetched prefetched;
    fatnode_found found;
    int64_t particles[] = {1, 2, 3, 4};
    float column[4];
    int arrived = 0;
    OK(fatnode_output_open(offload, "npy", &(fatnode_output_options){.format = FATNODE_NPY}, &output));
    fatnode_variable list = declare(output, "particles", FATNODE_INT64, &(fatnode_layout){.axes = 1, .shape = SIZES(2)},
                                    (fatnode_variable_options){.list = 1});
    OK(fatnode_write(list, 7, fatnode_bytes(FATNODE_COPY, particles, (size_t)(rank + 1) * 16)));
    OK(fatnode_output_close(output));
    OK(fatnode_inspect(offload, &(fatnode_source){"npy", "particles", FATNODE_NPY, FATNODE_STEP, 7}, 0, &found));
    EXPECT(found.element == FATNODE_INT64 && found.axes == 2 && found.shape[0] == 3 && found.shape[1] == 2);

    fatnode_layout layout = {.axes = 2, .shape = SIZES(4, 3), .start = SIZES(0, (size_t)rank), .count = SIZES(4, 1)};
    OK(fatnode_prefetch(offload, &(fatnode_source){"b.h5", "grid", FATNODE_HDF5, FATNODE_STEP, 2}, FATNODE_FLOAT, &layout, &prefetched));
    while (!arrived) OK(fatnode_arrived(prefetched, &arrived));
    OK(fatnode_read(prefetched, COPY(column)));
    for (int i = 0; i < 4; i++) EXPECT(column[i] == 3 * i + rank);
}

static void checkpoints(void) {
    fatnode_checkpoints saves;
    fatnode_checkpoint_options options = {.redundancy = "sideways"};
    int own[] = {rank, 5}, alike[] = {42}, unwanted[] = {0}, answer;
    char name[] = {'f', (char)('0' + rank), 0}, text[8] = "";
    int64_t step;
    size_t size;
    REFUSED(fatnode_checkpoints_open(offload, "saves", &options, &saves), "`redundancy`");
    options = (fatnode_checkpoint_options){.differential = 2, .compress = 1, .interval_s = 3600};
    OK(fatnode_checkpoints_open(offload, "saves", &options, &saves));
    OK(fatnode_protect(saves, "own", FATNODE_INT32, fatnode_bytes(FATNODE_BORROW, own, sizeof own), NULL));
    OK(fatnode_protect(saves, "unwanted", FATNODE_BYTES, COPY(unwanted), NULL));
    OK(fatnode_protect_replicated(saves, "alike", FATNODE_BYTES, COPY(alike)));
    OK(fatnode_protect_file(saves, "file", name, 0));
    OK(fatnode_unprotect(saves, "unwanted"));
    REFUSED(fatnode_save_region(saves, 3, "unwanted"), "no region `unwanted`");
    OK(fatnode_restore(saves, &step));
    EXPECT(step == -1 && own[1] == 5);
    OK(fatnode_due(saves, &answer));
    EXPECT(!answer);
    OK(fatnode_should_stop(saves, &answer));
    EXPECT(!answer);

    FILE *file = fopen(name, "w");
    EXPECT(fputs(name, file) >= 0 && !fclose(file));
    OK(fatnode_save_region(saves, 3, "alike"));
    alike[0] = 0;
    OK(fatnode_save(saves, 3));
    OK(fatnode_reclaim(saves, "own"));
    own[0] = own[1] = -1;
    remove(name);
    OK(fatnode_checkpoints_wait(saves));
    OK(fatnode_checkpoints_flush(saves));
    OK(fatnode_saved(saves, "own", &step, &size));
    EXPECT(step == 3 && size == sizeof own);
    OK(fatnode_restore(saves, &step));
    EXPECT(step == 3 && own[0] == rank && own[1] == 5 && alike[0] == 42);
    EXPECT((file = fopen(name, "r")) && fgets(text, sizeof text, file) && !strcmp(text, name));
    OK(fatnode_checkpoints_close(saves));
}

int main(int argc, char **argv) {
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    OK(fatnode_create(&offload));
    OK(fatnode_use_checkpoints(offload));
    OK(fatnode_register_transform(offload, sum_and_scale, NULL, &scale));
    OK(fatnode_split(offload, MPI_COMM_WORLD, &comm));
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_rank(comm, &rank);
        write_hdf5();
        write_and_read();
        checkpoints();
        OK(fatnode_finish(offload));
    }
    return MPI_Finalize();
}
