// Gets everything wrong, alone with a server thread, and must be told so each time.
#include <pthread.h>

#include "expect.h"

static fatnode_offload offload;
static fatnode_handler handler, collective;
static fatnode_call last_call;

static int remember(fatnode_call call, void *context) {
    fatnode_segment segment;
    (void)context;
    REFUSED(fatnode_get_input(call, 9, &segment), "no input 9");
    REFUSED(fatnode_get_output(call, 0, NULL), "`output` is a null pointer");
    REFUSED(fatnode_reply(call, NULL, 1), "`reply` is a null pointer");
    REFUSED(fatnode_finish(offload), "belongs to another thread");
    last_call = call;
    return fatnode_reply(call, "four", 4);
}

// Below MPI_THREAD_MULTIPLE, this runs inside the client's fatnode_start.
static int reenter(const fatnode_call *calls, size_t count, MPI_Comm servers, void *context) {
    (void)calls, (void)count, (void)servers, (void)context;
    return fatnode_finish(offload);
}

static void *from_another_thread(void *context) {
    fatnode_offload own;
    OK(fatnode_create(&own));
    REFUSED(fatnode_set_buffer(offload, 1), "belongs to another thread");
    return context;
}

static void before_split(void) {
    void *buffer;
    pthread_t thread;
    fatnode_progress progress;
    MPI_Comm comm;
    REFUSED(fatnode_register(offload, NULL, remember, NULL, &handler), "`name` is a null pointer");
    REFUSED(fatnode_register(offload, "\xff", remember, NULL, &handler), "not UTF-8");
    REFUSED(fatnode_register(offload, "x", NULL, NULL, &handler), "`function` is a null pointer");
    REFUSED(fatnode_register(offload, "x", remember, NULL, NULL), "`handler` is a null pointer");
    REFUSED(fatnode_register(FATNODE_NONE, "x", remember, NULL, &handler), "offload handle is stale");
    REFUSED(fatnode_on_finish(offload, NULL, NULL), "`hook` is a null pointer");
    REFUSED(fatnode_set_servers(offload, 17, 1), "not a way to choose servers");
    REFUSED(fatnode_set_servers(offload, FATNODE_TOTAL, -1), "negative");
    OK(fatnode_register(offload, "remember", remember, NULL, &handler));
    OK(fatnode_register_collective(offload, "reenter", reenter, NULL, &collective));
    REFUSED(fatnode_start(handler, NULL, 0, NULL, 0, NULL), "fatnode_start: this must come after fatnode_split");
    REFUSED(fatnode_alloc(offload, 8, &buffer), "must come after fatnode_split");
    REFUSED(fatnode_finish(offload), "must come after fatnode_split");
    REFUSED(fatnode_split(offload, MPI_COMM_NULL, &comm), "MPI_COMM_NULL");
    REFUSED(fatnode_split(offload, MPI_COMM_WORLD, NULL), "`compute` is a null pointer");
    REFUSED(fatnode_progress_start(&progress), "MPI_THREAD_MULTIPLE");
    EXPECT(!pthread_create(&thread, NULL, from_another_thread, NULL) && !pthread_join(thread, NULL));
}

static void bad_data(void) {
    char own[8], *buffer;
    fatnode_array too_many_axes = {FATNODE_BYTES, 16, 1, {0}, {0}}, gaps = {FATNODE_BYTES, 1, 1, {4}, {2}};
    OK(fatnode_alloc(offload, 8, &buffer));
    struct {
        fatnode_segment segment;
        const char *words;
    } cases[] = {
        {{9, own, 8, NULL}, "9 is not a mode"},
        {{FATNODE_COPY, NULL, 8, NULL}, "`data` is a null pointer"},
        {{FATNODE_COPY, own, (size_t)-1, NULL}, "which no memory has"},
        {{FATNODE_COPY, own, 0, &too_many_axes}, "not 16"},
        {{FATNODE_SHARE, own, 8, NULL}, "not a live buffer"},
        {{FATNODE_SHARE, buffer, 4, NULL}, "not 4 of 8 bytes"},
        {{FATNODE_SHARE, buffer, 0, &gaps}, "not a section"},
        {{FATNODE_FILL, own, 0, &gaps}, "needs a request"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) REFUSED(fatnode_start(handler, NULL, 0, &cases[i].segment, 1, NULL), cases[i].words);
    REFUSED(fatnode_start(handler, NULL, 4, NULL, 0, NULL), "`arguments` is a null pointer");
    REFUSED(fatnode_start(handler, NULL, 0, NULL, 1, NULL), "`segments` is a null pointer");
    OK(fatnode_free(buffer));
    REFUSED(fatnode_free(buffer), "not a live buffer");
    REFUSED(fatnode_alloc(offload, 8, NULL), "`buffer` is a null pointer");
    FAILS(fatnode_alloc(offload, (size_t)1 << 50, &buffer), FATNODE_ERROR_MEMORY, "raise --buffer");
    // Whether this is refused or panics, it must come back.
    EXPECT(fatnode_alloc(offload, (size_t)-1, &buffer) != FATNODE_OK);
}

int main(int argc, char **argv) {
    fatnode_request request, copy, open;
    MPI_Comm comm;
    char reply[8];
    EXPECT(!strcmp(fatnode_last_error(), ""));
    REFUSED(fatnode_create(NULL), "fatnode_create: `offload` is a null pointer");
    OK(fatnode_create(&offload));
    REFUSED(fatnode_split(offload, MPI_COMM_WORLD, &comm), "MPI is not running");
    MPI_Init(&argc, &argv);
    before_split();
    OK(fatnode_split(offload, MPI_COMM_WORLD, &comm));
    REFUSED(fatnode_split(offload, MPI_COMM_WORLD, &comm), "must come before fatnode_split");
    REFUSED(fatnode_register(offload, "late", remember, NULL, &copy), "must come before fatnode_split");
    REFUSED(fatnode_start(offload, NULL, 0, NULL, 0, NULL), "handler handle is stale");
    REFUSED(fatnode_route(handler, -9), "not a route");
    bad_data();

    OK(fatnode_start(handler, NULL, 0, NULL, 0, &request));
    copy = request;
    REFUSED(fatnode_wait_reply(&request, reply, 8, NULL), "the reply has 4 bytes, but the room given has 8");
    REFUSED(fatnode_reply(last_call, reply, 1), "call handle is stale");
    OK(fatnode_start(handler, NULL, 0, NULL, 0, &open));
    REFUSED(fatnode_wait(&copy), "request handle is stale");
    REFUSED(fatnode_wait(NULL), "`request` is a null pointer");
    OK(fatnode_start(collective, NULL, 0, NULL, 0, &request));
    FAILS(fatnode_wait(&request), FATNODE_ERROR_HANDLER, "cannot use the client's functions");

    OK(fatnode_finish(offload));
    REFUSED(fatnode_finish(offload), "offload handle is stale");
    REFUSED(fatnode_wait(&open), "request handle is stale");
    REFUSED(fatnode_start(handler, NULL, 0, NULL, 0, NULL), "handler handle is stale");
    puts("all refused");
    return MPI_Finalize();
}
