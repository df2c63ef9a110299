// The progress engine, from C++.
#include <chrono>
#include <thread>
#include <vector>

#include "expect.h"

struct Exchange {
    std::vector<char> out = std::vector<char>(1 << 16, 'x'), in = std::vector<char>(1 << 16);
    MPI_Request requests[2];
    int other = 0;
};

static void start(void *context) {
    auto &exchange = *static_cast<Exchange *>(context);
    MPI_Irecv(exchange.in.data(), 1 << 16, MPI_CHAR, exchange.other, 0, MPI_COMM_WORLD, &exchange.requests[0]);
    MPI_Isend(exchange.out.data(), 1 << 16, MPI_CHAR, exchange.other, 0, MPI_COMM_WORLD, &exchange.requests[1]);
}

static void compute(void *) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

static void wait(void *context) {
    MPI_Status statuses[2];
    MPI_Waitall(2, static_cast<Exchange *>(context)->requests, statuses);
}

int main(int argc, char **argv) {
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Exchange exchange;
    exchange.other = 1 - rank;

    fatnode_progress progress;
    OK(fatnode_progress_start(&progress));
    REFUSED(fatnode_progress_end(progress), "after fatnode_progress_begin");
    start(&exchange);
    OK(fatnode_progress_begin(progress));
    for (uint64_t polls = 0; polls == 0; compute(nullptr)) OK(fatnode_progress_stats(progress, &polls, nullptr));
    OK(fatnode_progress_end(progress));
    wait(&exchange);
    EXPECT(exchange.in == exchange.out);
    OK(fatnode_progress_stop(progress));
    REFUSED(fatnode_progress_begin(progress), "progress handle is stale");

    fatnode_overlap overlap;
    OK(fatnode_measure_overlap(MPI_COMM_WORLD, 1, start, compute, wait, &exchange, &overlap));
    EXPECT(overlap.compute_s >= 0.002 && overlap.network_s > 0 && overlap.fatnode_percent == overlap.fatnode_percent);
    return MPI_Finalize();
}
