// random SEED STEPS: seeded file operations from three processes of two threads each. It prints every result.
//
// First the six take turns on the same few files, so the results do not depend on timing. Then all run at once, each
// on files of its own, while all append to one more.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES = 3, THREADS = 2, ACTORS = PROCESSES * THREADS, FILES = 8, SLOTS = 2, MOST = 1 << 19, RECORDS = 300 };

// What the threads of one process share, or one thread has to itself.
struct desk {
  char prefix[8];
  int fds[SLOTS];
  FILE *stream;
};
struct actor {
  int number;
  uint64_t random;
  struct desk *desk;
  unsigned char *buffer;
};

static struct {
  sem_t turn[ACTORS];
  pthread_barrier_t phase;
  uint64_t digests[ACTORS];
  int step;
} *shared;
static unsigned char noise[2 * MOST];
static int steps, log_fd;

static uint64_t below(struct actor *actor, uint64_t limit) {
  actor->random = actor->random * 6364136223846793005u + 1442695040888963407u;
  return (actor->random >> 24) % limit;
}

static long digest(const unsigned char *data, long len) {
  uint64_t sum = len;
  for (long at = 0; at < len; at++) sum = sum * 1099511628211u + data[at];
  return len < 0 ? -1 : (long)(sum >> 1);
}

static char *pick_name(struct actor *actor, char *name) {
  sprintf(name, "%s%d.out", actor->desk->prefix, (int)below(actor, FILES));
  return name;
}

static long close_slot(int *fd) {
  int old = *fd;
  *fd = -1;
  return old < 0 ? 0 : close(old);
}

static long use_stream(struct actor *actor, char *name, unsigned char *data, size_t len, off_t at) {
  static const char *modes[] = {"w", "w+", "r+", "a", "a+"};
  FILE **stream = &actor->desk->stream;
  if (!*stream) return (*stream = fopen(name, modes[below(actor, 5)])) ? 0 : -1;
  switch (below(actor, 12)) {
    case 0: { long closed = fclose(*stream); *stream = NULL; return closed; }
    case 1: return fflush(*stream);
    case 2: return fseek(*stream, at, SEEK_SET);
    case 3: return fseek(*stream, 0, SEEK_END) ? -1 : ftell(*stream);
    case 4: {
      fflush(*stream);
      long sum = digest(actor->buffer, fread(actor->buffer, 1, len, *stream));
      return fseek(*stream, 0, SEEK_CUR) ? -1 : sum;
    }
    case 5: return fflush(*stream) ? -1 : write(fileno(*stream), data, len);
    case 6: return fprintf(*stream, "%ld\n", (long)at);
    default: return fwrite(data, 1, len, *stream) + ftell(*stream);
  }
}

static long through_mapping(int fd, unsigned char byte) {
  struct stat status;
  if (fstat(fd, &status) || status.st_size == 0) return -1;
  unsigned char *map = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (map == MAP_FAILED) return -1;
  map[status.st_size / 2] = byte;
  long sum = digest(map, status.st_size);
  munmap(map, status.st_size);
  return sum;
}

static long through_child(int fd, unsigned char *data, size_t len) {
  int status;
  pid_t child = fork();
  if (!child) _exit(write(fd, data, len) < 0);
  return waitpid(child, &status, 0) < 0 ? -1 : status;
}

static long operate(struct actor *actor, int kind) {
  static const int flags[] = {O_RDWR | O_TRUNC, O_RDWR, O_RDWR, O_WRONLY | O_TRUNC, O_RDWR | O_APPEND, O_RDONLY};
  static const int sizes[] = {9, 70, 300, 5000, 5000, 70000, MOST};
  int *fd = &actor->desk->fds[below(actor, SLOTS)], *other = &actor->desk->fds[below(actor, SLOTS)];
  size_t len = below(actor, sizes[below(actor, 7)]);
  unsigned char *data = noise + below(actor, MOST), *buffer = actor->buffer;
  off_t at = (off_t)below(actor, sizes[below(actor, 7)]) - 1;
  char name[32], second[32];
  pick_name(actor, name), pick_name(actor, second);
  struct iovec parts[] = {{data, len / 3}, {data, 0}, {data + 7, len / 2}};
  struct stat status;

  if (*fd < 0) return (*fd = open(name, O_CREAT | flags[below(actor, 6)], 0644)) < 0 ? -1 : 0;
  switch (kind) {
    case 0 ... 27: return write(*fd, data, len);
    case 28 ... 37: return pwrite(*fd, data, len, at);
    case 38 ... 40: return writev(*fd, parts, 3);
    case 41 ... 42: return pwritev(*fd, parts, 3, at);
    case 43 ... 46: return lseek(*fd, at, SEEK_SET);
    case 47 ... 49: return lseek(*fd, -at / 8, SEEK_CUR);
    case 50 ... 52: return lseek(*fd, 9 - at / 8, SEEK_END);
    case 53 ... 55: return digest(buffer, read(*fd, buffer, len));
    case 56 ... 59: return digest(buffer, pread(*fd, buffer, len, at));
    case 60 ... 62: return fstat(*fd, &status) ? -1 : status.st_size;
    case 63 ... 65: return ftruncate(*fd, 2 * at);
    case 66 ... 74: return close_slot(fd);
    case 75 ... 77: return stat(name, &status) ? -1 : status.st_size;
    case 78: return rename(name, second);
    case 79 ... 80: return unlink(name);
    case 81: return truncate(name, at);
    case 82: return link(name, second);
    case 83: return fd == other || close_slot(other) ? -1 : (*other = dup(*fd)) < 0;
    case 84:
      switch (below(actor, 9)) {
        case 0: return through_mapping(*fd, *data);
        case 1: return through_child(*fd, data, len);
        case 2: return fdatasync(*fd);
        case 3: return fcntl(*fd, F_SETFL, fcntl(*fd, F_GETFL) ^ O_APPEND);
        case 4: return sendfile(*fd, *other, &at, len);
        case 5: return copy_file_range(*other, &at, *fd, NULL, len, 0);
        case 6: return dprintf(*fd, "%d %d %d %d %d %d %.1f\n", 1, 2, 3, 4, 5, (int)len, at / 2.0);
        case 7: return flock(*fd, below(actor, 2) ? LOCK_EX | LOCK_NB : LOCK_UN);
        default: return posix_fallocate(*fd, at, len);
      }
    default: return use_stream(actor, name, data, len, at);
  }
}

static long step(struct actor *actor, int *kind) {
  errno = 0;
  long result = operate(actor, *kind = below(actor, 100));
  return result == -1 ? -errno : result;
}

static void take_turns(struct actor *actor) {
  for (int kind;;) {
    while (sem_wait(&shared->turn[actor->number])) {}
    if (shared->step == steps) break;
    for (int more = 1 + below(actor, 20); more-- && shared->step < steps; shared->step++) {
      char line[80];
      long result = step(actor, &kind);
      if (write(1, line, sprintf(line, "%d: actor %d, kind %d: %ld\n", shared->step, actor->number, kind, result)) < 0) abort();
    }
    sem_post(&shared->turn[below(actor, ACTORS)]);
  }
  sem_post(&shared->turn[(actor->number + 1) % ACTORS]);
}

static void *act(void *argument) {
  struct actor *actor = argument;
  struct desk own = {.fds = {-1, -1}};
  take_turns(actor);
  pthread_barrier_wait(&shared->phase);
  sprintf(own.prefix, "own%d-", actor->number);
  actor->desk = &own;
  for (int done = 0, kind; done < RECORDS; done++) {
    // A child that another thread forks just then would keep this one's `flock` for a moment.
    do kind = below(actor, 100);
    while (kind == 84);
    errno = 0;
    long result = operate(actor, kind);
    shared->digests[actor->number] = shared->digests[actor->number] * 31 + (result == -1 ? -errno : result);
    char record[700];
    memset(record, 'a' + actor->number, sizeof record);
    record[sprintf(record, "%d %04d", actor->number, done)] = ' ';
    record[sizeof record - 1] = '\n';
    if (write(log_fd, record, sizeof record) != sizeof record) abort();
  }
  if (own.stream) fclose(own.stream);
  return NULL;
}

static void run_process(int process, uint64_t seed) {
  struct desk desk = {"all", {-1, -1}, NULL};
  struct actor actors[THREADS];
  pthread_t threads[THREADS];
  log_fd = open("appended.out", O_WRONLY | O_CREAT | O_APPEND, 0644);
  for (int thread = 0; thread < THREADS; thread++) {
    int number = process * THREADS + thread;
    actors[thread] = (struct actor){number, seed * 1000003 + number, &desk, malloc(MOST)};
    pthread_create(&threads[thread], NULL, act, &actors[thread]);
  }
  for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
  // The open files stay open, and what the stream has buffered is lost.
  _exit(0);
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  struct actor first = {.random = atoi(argv[1])};
  steps = atoi(argv[2]);
  for (size_t at = 0; at < sizeof noise; at++) noise[at] = below(&first, 256);
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int actor = 0; actor < ACTORS; actor++) sem_init(&shared->turn[actor], 1, actor == 0);
  pthread_barrierattr_t between_processes;
  pthread_barrierattr_init(&between_processes);
  pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->phase, &between_processes, ACTORS);
  for (int process = 0; process < PROCESSES; process++)
    if (!fork()) run_process(process, first.random);
  for (int status; wait(&status) > 0;)
    if (status) return 1;
  for (int actor = 0; actor < ACTORS; actor++) printf("actor %d alone: %lu\n", actor, shared->digests[actor]);
}
