// writes REPEATS FILES SIZE COUNT [memcpy]: times FILES files of COUNT writes each, through the shim and past it.
// writes REPEATS unmatched: times reads and writes that are not offloaded.
// Each line has the seconds of the baseline, ours, the baseline again, and ours until the data is in the file.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct calls {
  const char *suffix;
  int (*open)(const char *, int, ...);
  ssize_t (*read)(int, void *, size_t);
  ssize_t (*write)(int, const void *, size_t);
  int (*close)(int);
};
static long files, size, count;
static char *data, *copy;
static double until_written;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static double write_files(const struct calls *calls) {
  char name[32];
  double start = now();
  for (long file = 0; file < files; file++) {
    sprintf(name, "%ld.%s", file, calls->suffix);
    int fd = calls->open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    for (long done = 0; done < count; done++)
      if (calls->write(fd, data, size) != size) exit(1);
    if (calls->close(fd)) exit(1);
  }
  double seconds = now() - start;
  struct stat status;
  for (long file = 0; file < files; file++) {
    sprintf(name, "%ld.%s", file, calls->suffix);
    if (stat(name, &status) || status.st_size != size * count) exit(1);
  }
  until_written = now() - start;
  for (long file = 0; file < files; file++) sprintf(name, "%ld.%s", file, calls->suffix), unlink(name);
  return seconds;
}

static double copy_memory(const struct calls *calls) {
  (void)calls;
  double start = now();
  memcpy(copy, data, size);
  return now() - start;
}

static double use_other_file(const struct calls *calls) {
  enum { CALLS = 20000 };
  char byte = 0;
  int fd = calls->open("/dev/zero", O_RDWR);
  double start = now();
  for (int done = 0; done < CALLS; done += 2)
    if (calls->read(fd, &byte, 1) != 1 || calls->write(fd, &byte, 1) != 1) exit(1);
  double seconds = now() - start;
  calls->close(fd);
  return seconds / CALLS;
}

int main(int argc, char **argv) {
  void *libc = dlopen("libc.so.6", RTLD_NOW);
  struct calls shim = {"out", open, read, write, close};
  struct calls plain = {"plain", dlsym(libc, "open"), dlsym(libc, "read"), dlsym(libc, "write"), dlsym(libc, "close")};
  double (*ours)(const struct calls *) = argc > 4 ? write_files : use_other_file;
  double (*baseline)(const struct calls *) = argc > 5 ? copy_memory : ours;
  if (argc > 4) {
    files = atol(argv[2]), size = atol(argv[3]), count = atol(argv[4]);
    data = memset(malloc(size), 1, size), copy = argc > 5 ? memset(malloc(size), 2, size) : NULL;
  } else if (write(open("pending.out", O_WRONLY | O_CREAT, 0644), "", 1) != 1) {
    return 1;
  }
  for (int repeat = atoi(argv[1]); repeat--;) {
    double before = baseline(&plain), seconds = ours(&shim), written = until_written;
    printf("%g %g %g %g\n", before, seconds, baseline(&plain), written);
  }
}
