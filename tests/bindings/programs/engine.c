// Uses all of the engine from C, on whatever servers the launch provides.
#include <stdlib.h>

#include "expect.h"

enum { N = 100000 };
static fatnode_handler echo, sum, scale, shape, whoami, failing, hold, release, slow, total;
static fatnode_call held;
static int polls;

static int run_echo(fatnode_call call, void *context) {
    fatnode_call_info info;
    OK(fatnode_get_info(call, &info));
    char *bytes = malloc(info.arguments_size);
    OK(fatnode_arguments(call, bytes, info.arguments_size));
    OK(fatnode_reply(call, bytes, info.arguments_size));
    free(bytes);
    return context == &echo ? FATNODE_OK : 99;
}

static int run_sum(fatnode_call call, void *context) {
    fatnode_call_info info;
    double found = 0;
    (void)context;
    OK(fatnode_get_info(call, &info));
    for (size_t k = 0; k < info.inputs; k++) {
        fatnode_segment input;
        OK(fatnode_get_input(call, k, &input));
        for (size_t i = 0; i < input.size / sizeof(double); i++) found += (double)(k + 1) * ((double *)input.data)[i];
    }
    return fatnode_reply(call, &found, sizeof found);
}

// Output 0 becomes 0, 1, 2, ... and output 1 is multiplied.
static int run_scale(fatnode_call call, void *context) {
    fatnode_segment filled, updated, again;
    double factor;
    (void)context;
    OK(fatnode_arguments(call, &factor, sizeof factor));
    OK(fatnode_get_output(call, 1, &updated));
    OK(fatnode_get_output(call, 0, &filled));
    OK(fatnode_get_output(call, 1, &again));
    EXPECT(again.data == updated.data);
    for (size_t i = 0; i < filled.size / sizeof(double); i++) ((double *)filled.data)[i] = (double)i;
    for (size_t i = 0; i < updated.size / sizeof(double); i++) ((double *)updated.data)[i] *= factor;
    return FATNODE_OK;
}

static int run_shape(fatnode_call call, void *context) {
    fatnode_segment input;
    (void)context;
    OK(fatnode_get_input(call, 0, &input));
    EXPECT(input.array->element == FATNODE_INT16 && input.array->rank == 2 && input.array->stride[1] == 4);
    return fatnode_reply(call, input.data, input.size);
}

static int run_whoami(fatnode_call call, void *context) {
    fatnode_call_info info;
    (void)context;
    OK(fatnode_get_info(call, &info));
    return fatnode_reply(call, &info, sizeof info);
}

static int run_failing(fatnode_call call, void *context) {
    int how, status = fatnode_arguments(call, &how, sizeof how);
    (void)context;
    return status != FATNODE_OK ? status : how ? how : fatnode_fail(call, "100% %s wrong");
}

static int run_hold(fatnode_call call, void *context) {
    (void)context;
    held = call;
    return fatnode_reply(call, "late", 4);
}

static int run_release(fatnode_call call, void *context) {
    (void)context;
    REFUSED(fatnode_answer(call), "answered when its function returns");
    OK(fatnode_answer(held));
    REFUSED(fatnode_answer(held), "call handle is stale");
    return FATNODE_OK;
}

static int run_slow(fatnode_call call, void *context) { return fatnode_defer(call, run_sum, context); }

static int run_total(const fatnode_call *calls, size_t count, MPI_Comm servers, void *context) {
    int part, all = 0;
    (void)context;
    for (size_t k = 0; k < count; k++) {
        OK(fatnode_arguments(calls[k], &part, sizeof part));
        all += part;
    }
    MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_SUM, servers);
    for (size_t k = 0; k < count; k++) OK(fatnode_reply(calls[k], &all, sizeof all));
    return FATNODE_OK;
}

static int poll(int *more, void *context) {
    ++*(int *)context;
    *more = 0;
    return FATNODE_OK;
}

static int finish(void *context) { return *(int *)context > 0 && puts("server finished") >= 0 ? FATNODE_OK : 1; }

static void small_calls(void) {
    static char sent[5000], back[5000];
    for (size_t i = 0; i < sizeof sent; i++) sent[i] = (char)(i * 7);
    for (size_t size = 0; size <= sizeof sent; size += size < 200 ? 1 : 1200) {
        fatnode_request request;
        size_t got;
        OK(fatnode_start(echo, sent, size, NULL, 0, &request));
        OK(fatnode_wait_reply(&request, back, sizeof back, &got));
        EXPECT(got == size && !memcmp(sent, back, size) && request == FATNODE_NONE);
    }
}

static double sum_of(fatnode_handler handler, const fatnode_segment *segments, size_t count) {
    fatnode_request request;
    double found;
    OK(fatnode_start(handler, NULL, 0, segments, count, &request));
    OK(fatnode_wait_reply(&request, &found, sizeof found, NULL));
    return found;
}

static void bulk_data(fatnode_offload offload) {
    static double own[N], filled[N];
    double *shared, *none[2], factor = 3, found;
    fatnode_request request;
    OK(fatnode_reserve(offload, sizeof own, 2));
    OK(fatnode_alloc(offload, sizeof own, &shared));
    for (int i = 0; i < N; i++) own[i] = 1, shared[i] = 10;
    fatnode_segment inputs[] = {fatnode_bytes(FATNODE_COPY, own, sizeof own), fatnode_bytes(FATNODE_SHARE, shared, sizeof own),
                                fatnode_bytes(FATNODE_BORROW, own, sizeof own), fatnode_bytes(FATNODE_COPY, NULL, 0)};
    EXPECT(sum_of(sum, inputs, 4) == 24.0 * N && sum_of(slow, inputs, 4) == 24.0 * N);

    OK(fatnode_start(sum, NULL, 0, inputs, 2, &request));
    OK(fatnode_free(shared));
    for (int i = 0; i < N; i++) own[i] = i;
    OK(fatnode_wait_reply(&request, &found, sizeof found, NULL));
    EXPECT(found == 21.0 * N);

    fatnode_segment outputs[] = {fatnode_bytes(FATNODE_FILL, filled, sizeof filled), fatnode_bytes(FATNODE_UPDATE, own, sizeof own)};
    OK(fatnode_start(scale, &factor, sizeof factor, outputs, 2, &request));
    OK(fatnode_wait(&request));
    for (int i = 0; i < N; i++) EXPECT(filled[i] == i && own[i] == 3.0 * i);

    for (int i = 0; i < 2; i++) OK(fatnode_alloc(offload, 0, &none[i]));
    for (int i = 0; i < 2; i++) OK(fatnode_free(none[i]));
}

static void sections(void) {
    int16_t grid[3][4] = {{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}}, back[6];
    const int16_t expected[] = {9, 11, 5, 7, 1, 3};
    fatnode_array odd_columns_upwards = {FATNODE_INT16, 2, 2, {2, 3}, {4, -8}};
    fatnode_segment segment = {FATNODE_BORROW, &grid[2][1], 0, &odd_columns_upwards};
    fatnode_request request;
    OK(fatnode_start(shape, NULL, 0, &segment, 1, &request));
    OK(fatnode_wait_reply(&request, back, sizeof back, NULL));
    EXPECT(!memcmp(back, expected, sizeof back));
}

static void waiting(fatnode_offload offload, int rank, int is_first) {
    fatnode_request requests[3] = {FATNODE_NONE, FATNODE_NONE, FATNODE_NONE};
    int servers, index, complete, how[] = {0, 42};
    OK(fatnode_get_servers(offload, &servers, NULL));
    for (int server = 0; server < servers; server++) {
        fatnode_call_info info;
        OK(fatnode_route(whoami, server));
        OK(fatnode_start(whoami, NULL, 0, NULL, 0, requests));
        OK(fatnode_wait_reply(requests, &info, sizeof info, NULL));
        EXPECT(info.server == server && info.client == rank);
    }
    for (int i = 0; i < 2; i++) OK(fatnode_start(failing, &how[i], sizeof(int), NULL, 0, &requests[i]));
    OK(fatnode_start(failing, how, 2, NULL, 0, &requests[2]));
    FAILS(fatnode_wait(&requests[1]), FATNODE_ERROR_HANDLER, "it returned 42");
    FAILS(fatnode_wait(&requests[2]), FATNODE_ERROR_HANDLER, "the arguments have 2 bytes, but the room given has 4");
    OK(fatnode_start(echo, NULL, 0, NULL, 0, &requests[2]));
    FAILS(fatnode_wait_all(requests, 3), FATNODE_ERROR_HANDLER, "100% %s wrong");
    EXPECT(requests[0] == FATNODE_NONE && requests[2] == FATNODE_NONE);
    if (!is_first) return;

    OK(fatnode_start(hold, NULL, 0, NULL, 0, &requests[1]));
    OK(fatnode_wait_any(requests, 3, 0.01, &index));
    OK(fatnode_test(requests[1], &complete));
    EXPECT(index == -1 && !complete);
    OK(fatnode_start(release, NULL, 0, NULL, 0, NULL));
    OK(fatnode_wait_any(requests, 3, -1, &index));
    OK(fatnode_test(requests[1], &complete));
    char reply[4];
    OK(fatnode_wait_reply(&requests[1], reply, 4, NULL));
    EXPECT(index == 1 && complete && !memcmp(reply, "late", 4));
}

int main(int argc, char **argv) {
    int provided, world_rank, rank, ranks, all;
    fatnode_offload offload;
    fatnode_request request;
    fatnode_stats stats;
    MPI_Comm reversed, comm;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);
    MPI_Comm_rank(reversed, &world_rank);
    OK(fatnode_create(&offload));
    OK(fatnode_set_servers(offload, FATNODE_TOTAL, atoi(argv[1])));
    OK(fatnode_set_buffer(offload, 64 << 20));
    OK(fatnode_register(offload, "echo", run_echo, &echo, &echo));
    OK(fatnode_register(offload, "sum", run_sum, NULL, &sum));
    OK(fatnode_register(offload, "scale", run_scale, NULL, &scale));
    OK(fatnode_register(offload, "shape", run_shape, NULL, &shape));
    OK(fatnode_register(offload, "whoami", run_whoami, NULL, &whoami));
    OK(fatnode_register(offload, "failing", run_failing, NULL, &failing));
    OK(fatnode_register(offload, "release", run_release, NULL, &release));
    OK(fatnode_register_deferred(offload, "hold", run_hold, NULL, &hold));
    OK(fatnode_register_deferred(offload, "slow", run_slow, NULL, &slow));
    OK(fatnode_register_collective(offload, "total", run_total, NULL, &total));
    OK(fatnode_on_poll(offload, poll, &polls));
    OK(fatnode_on_finish(offload, finish, &polls));
    OK(fatnode_split(offload, reversed, &comm));
    MPI_Comm_free(&reversed);
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &ranks);
        MPI_Comm_free(&comm);
        small_calls();
        bulk_data(offload);
        sections();
        waiting(offload, world_rank, rank == 0);
        OK(fatnode_start(total, &rank, sizeof rank, NULL, 0, &request));
        OK(fatnode_wait_reply(&request, &all, sizeof all, NULL));
        EXPECT(all == ranks * (ranks - 1) / 2);
        OK(fatnode_get_stats(offload, &stats));
        EXPECT(stats.calls > 200 && stats.bytes_received == 2 * N * sizeof(double));
        OK(fatnode_finish(offload));
        puts("client finished");
    }
    return MPI_Finalize();
}
