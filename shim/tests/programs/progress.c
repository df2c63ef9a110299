/* progress CASE...: what the progress engine must do for two ranks, and what it must leave alone.
 *
 * In a transfer case, rank 0 starts an operation and then stays out of MPI until a file says that rank 1 has
 * completed its side. It prints whether that happened.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "check.h"

enum { COUNT = 1 << 20 };
static double mine[COUNT], theirs[COUNT];
static int rank, patience_ms = 20000;

static uint64_t polls(void) {
    bool (**stats)(uint64_t *) = dlsym(RTLD_DEFAULT, "fatnode_progress_v1");
    uint64_t figures[2] = {0};
    if (stats) (*stats)(figures);
    return figures[0];
}

static void check_asleep(void) {
    uint64_t before = polls();
    CHECK(usleep(30000) == 0 && polls() == before);
}

static void post(const char *name, const char *event) {
    char path[64];
    snprintf(path, sizeof path, "%s.%s", name, event);
    fclose(fopen(path, "w"));
}

static bool await(const char *name, const char *event, int milliseconds) {
    char path[64];
    snprintf(path, sizeof path, "%s.%s", name, event);
    while (access(path, F_OK) != 0 && milliseconds-- > 0) CHECK(usleep(1000) == 0);
    return access(path, F_OK) == 0;
}

/* Rank 1 begins only when rank 0 has left MPI. */
static void before_start(const char *name) {
    memset(theirs, 0, sizeof theirs);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) CHECK(await(name, "started", 20000));
}

static void before_wait(const char *name) {
    if (rank == 1) return;
    post(name, "started");
    printf("%s %s\n", name, await(name, "done", patience_ms) ? "moved" : "stuck");
}

static void after_wait(const char *name, double factor) {
    if (rank == 1) post(name, "done");
    for (int i = 0; i < COUNT; i++) CHECK(theirs[i] == factor * i);
}

static void point_to_point(const char *name) {
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    before_start(name);
    MPI_Irecv(theirs, COUNT, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Issend(mine, COUNT, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[2]);
    before_wait(name);
    for (int done = 0, index; done < 2; done++) MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE);
    after_wait(name, 2 - rank);
}

/* Each way to complete a persistent request must let the engine sleep again. */
static void persistent(void) {
    const char *ways[] = {"waitall", "testall", "waitany", "testsome"};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(theirs, COUNT, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Ssend_init(mine, COUNT, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    for (int way = 0; way < 4; way++) {
        check_asleep();
        before_start(ways[way]);
        MPI_Startall(2, requests);
        before_wait(ways[way]);
        int done = 0, count = 0, indices[2];
        if (way == 0) MPI_Waitall(2, requests, statuses);
        while (way == 1 && !done) MPI_Testall(2, requests, &done, statuses);
        for (; way == 2 && done < 2; done++) MPI_Waitany(2, requests, indices, statuses);
        for (; way == 3 && done < 2; done += count) MPI_Testsome(2, requests, &count, indices, statuses);
        after_wait(ways[way], 2 - rank);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void collective(const char *name) {
    MPI_Request request;
    before_start(name);
    MPI_Iallreduce(mine, theirs, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    before_wait(name);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    after_wait(name, 3);
}

static void target(const char *name) {
    MPI_Win window;
    double *exposed;
    MPI_Win_allocate(sizeof mine, sizeof *mine, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    memcpy(exposed, mine, sizeof mine);
    before_start(name);
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Get(theirs, COUNT, MPI_DOUBLE, 0, 0, COUNT, MPI_DOUBLE, window);
        MPI_Win_unlock(0, window);
    }
    before_wait(name);
    after_wait(name, rank);
    MPI_Win_free(&window);
}

/* The ranks' blocks alternate in the file, so they exchange data to write it. Rank 1 then reads rank 0's. */
static void file(const char *name) {
    enum { BLOCK = 1 << 14 };
    MPI_File file;
    MPI_Datatype blocks;
    MPI_Request request;
    MPI_Type_vector(COUNT / BLOCK, BLOCK, 2 * BLOCK, MPI_DOUBLE, &blocks);
    MPI_Type_commit(&blocks);
    CHECK(MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_view(file, rank * BLOCK * sizeof *mine, MPI_DOUBLE, blocks, "native", MPI_INFO_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(MPI_File_iwrite_all(file, mine, COUNT, MPI_DOUBLE, &request) == MPI_SUCCESS);
    before_wait(name);
    if (rank == 1) CHECK(await(name, "started", 20000));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) post(name, "done");
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    FILE *written = fopen("data", "r");
    for (int i = 0; i < 2 * COUNT / BLOCK; i++) CHECK(fread(theirs + i / 2 * BLOCK, sizeof *mine, BLOCK, written) == BLOCK);
    after_wait(name, 2);
}

/* A send whose request is freed at once, so that the program never says when it has ended. */
static void forgotten(const char *name) {
    MPI_Request request;
    before_start(name);
    if (rank == 0) MPI_Isend(mine, COUNT, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request), MPI_Request_free(&request);
    if (rank == 1) MPI_Recv(theirs, COUNT, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    before_wait(name);
    after_wait(name, rank);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* While the engine polls, messages wait for the program, and so do signals. */
static void hands_off(void) {
    MPI_Request requests[2], pending;
    MPI_Status statuses[2];
    int value = 7, got[3] = {0};
    MPI_Irecv(&got[0], 1, MPI_INT, 1 - rank, 99, MPI_COMM_WORLD, &pending);
    MPI_Isend(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    for (uint64_t before = polls(); polls() < before + 10;) CHECK(usleep(1000) == 0);

    FILE *masks = popen("grep -h -e Name -e SigBlk /proc/$PPID/task/*/status | grep -A1 fatnode-progres | tail -1", "r");
    unsigned long long blocked = 0;
    CHECK(fscanf(masks, "SigBlk: %llx", &blocked) == 1 && pclose(masks) == 0);
    for (int signal = SIGUSR1; signal <= SIGTERM; signal++) CHECK(signal == SIGSEGV || blocked >> (signal - 1) & 1);

    MPI_Recv(&got[1], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Recv(&got[2], 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, statuses);
    MPI_Send(&value, 1, MPI_INT, 1 - rank, 99, MPI_COMM_WORLD);
    MPI_Wait(&pending, statuses);
    CHECK(got[0] == 7 && got[1] == 7 && got[2] == 7 && statuses[0].MPI_TAG == 99);
}

static void *receive(void *value) {
    MPI_Recv(value, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

/* One thread blocks in MPI until another has got in too. */
static void threads(void) {
    pthread_t thread;
    int got = -1;
    pthread_create(&thread, NULL, receive, &got);
    usleep(20000);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD);
    pthread_join(thread, NULL);
    CHECK(got == 1 - rank);
}

int main(int argc, char **argv) {
    const char *level = getenv("LEVEL");
    int asked = level ? atoi(level) : MPI_THREAD_SINGLE, provided = asked, queried;
    if (level) MPI_Init_thread(&argc, &argv, asked, &provided);
    if (!level) MPI_Init(&argc, &argv);
    MPI_Query_thread(&queried);
    CHECK(provided == asked && queried == asked);
    rank = rank_in(MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++) mine[i] = (rank + 1.0) * i;
    CHECK(count_ranks(MPI_COMM_WORLD) == 2 && polls() == 0);

    for (char **name = argv + 1; *name; name++) {
        if (!strcmp(*name, "impatient")) patience_ms = 200;
        if (!strcmp(*name, "point-to-point")) point_to_point(*name);
        if (!strcmp(*name, "persistent")) persistent();
        if (!strcmp(*name, "collective")) collective(*name);
        if (!strcmp(*name, "target")) target(*name);
        if (!strcmp(*name, "file")) file(*name);
        if (!strcmp(*name, "hands-off")) hands_off();
        if (!strcmp(*name, "threads")) threads();
        if (!strcmp(*name, "forgotten")) forgotten(*name);
        else check_asleep();
    }
    return MPI_Finalize();
}
