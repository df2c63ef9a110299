// Rank 0 writes and closes files. After a barrier, rank 1 does something else with each.
//
// Rank 0 stops its file server meanwhile, if it is given the server's process id. It lets the server go on once
// rank 1 has had time to overtake, so a `close` that waits would hang.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), MPI_Abort(MPI_COMM_WORLD, 1)))

enum { SIZE = 1 << 18 };
enum { READ, STAT, LINKED, RENAME, TRUNCATE, REWRITE, APPEND, REMOVE, LOCK, CHILD, CASES };
static char data[SIZE], back[SIZE + 1];

static off_t size_of(const char *name) {
  struct stat status;
  return stat(name, &status) ? -1 : status.st_size;
}

static void follow(int kind, const char *name) {
  char command[64];
  int fd = -1;
  switch (kind) {
    case READ: CHECK(read(fd = open(name, O_RDONLY), back, sizeof back) == SIZE && !memcmp(data, back, SIZE)); break;
    case STAT: CHECK(size_of(name) == SIZE); break;
    case LINKED: CHECK(!symlink(name, "latest") && size_of("latest") == SIZE); break;
    case RENAME: CHECK(!rename(name, "final") && size_of("final") == SIZE); break;
    case TRUNCATE: CHECK(!truncate(name, 5)); break;
    case REWRITE: CHECK(write(fd = open(name, O_WRONLY | O_TRUNC), "again", 5) == 5); break;
    case APPEND: CHECK(write(fd = open(name, O_WRONLY | O_APPEND), "again", 5) == 5); break;
    case REMOVE: CHECK(!unlink(name)); break;
    case LOCK: CHECK(!flock(fd = open(name, O_RDONLY), LOCK_EX | LOCK_NB)); break;
    case CHILD: sprintf(command, "test $(wc -c <%s) = %d", name, SIZE), CHECK(!system(command));
  }
  CHECK(fd < 0 || !close(fd));
}

int main(int argc, char **argv) {
  int rank, server = argc > 1 ? atoi(argv[1]) : 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int at = 0; at < SIZE; at++) data[at] = at % 251;
  for (int kind = 0; kind < CASES; kind++) {
    char name[16];
    sprintf(name, "%d.out", kind);
    if (rank == 0) {
      CHECK(!server || !kill(server, SIGSTOP));
      int fd = open(name, O_WRONLY | O_CREAT, 0644);
      CHECK(kind != LOCK || !flock(fd, LOCK_EX));
      CHECK(write(fd, data, SIZE) == SIZE && !close(fd));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) follow(kind, name);
    if (rank == 0 && server) usleep(50000), kill(server, SIGCONT);
    MPI_Barrier(MPI_COMM_WORLD);
  }

  MPI_File file;
  CHECK(!MPI_File_open(MPI_COMM_WORLD, "mpi-io.out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  CHECK(!MPI_File_write_at(file, rank * SIZE, data, SIZE, MPI_BYTE, MPI_STATUS_IGNORE));
  CHECK(!MPI_File_sync(file) && !MPI_File_close(&file));
  return MPI_Finalize();
}
