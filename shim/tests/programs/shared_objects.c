/* Opens windows and files in step with its siblings, and checks that they are its own: shared_objects MARK WINDOWS */
#include "check.h"

enum { FILES = 3 };

static void use_window(int mark, int rank, int size) {
    int *memory, seen;
    MPI_Win window;
    MPI_Win_allocate(sizeof mark, sizeof mark, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    *memory = mark;
    MPI_Win_fence(0, window);
    MPI_Get(&seen, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(seen == mark);
    MPI_Win_free(&window);
}

static void use_file(int mark, int size) {
    MPI_File file;
    MPI_Offset end;
    int seen, mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    CHECK(MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_write_shared(file, &mark, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_get_position_shared(file, &end);
    MPI_File_read_at_all(file, end - sizeof mark, &seen, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(end == size * sizeof mark && seen == mark);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int mark = atoi(argv[1]), rank = rank_in(MPI_COMM_WORLD), size = count_ranks(MPI_COMM_WORLD);
    for (int i = 0; i < atoi(argv[2]); i++) use_window(mark, rank, size);
    for (int i = 0; i < FILES; i++) use_file(mark, size);
    introduce(MPI_COMM_WORLD);
    return MPI_Finalize();
}
