// One descriptor under pressure. `threads` and `signals` write numbered lines, which must all arrive whole.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { THREADS = 4, LINES = 2000 };
static int fd;
static volatile sig_atomic_t alarms;

static void write_line(int writer, int number) {
  char line[3000] = {'a' + writer, ' '};
  int len = 10 + number * 37 % 2900;
  memset(line + 2, 'a' + writer, len);
  for (int digit = 6; digit > 1; digit--, number /= 10) line[digit] = '0' + number % 10;
  line[len - 1] = '\n';
  if (write(fd, line, len) != len) abort();
}

static void *write_lines(void *writer) {
  for (int number = 0; number < LINES; number++) write_line((long)writer, number);
  return NULL;
}

static void on_alarm(int signal) {
  (void)signal;
  write_line(1, alarms++);
}

static void *read_for_ever(void *pipe) {
  char byte;
  return (void *)read(*(int *)pipe, &byte, 1);
}

int main(int argc, char **argv) {
  pthread_t threads[THREADS];
  fd = open("lines.out", O_WRONLY | O_CREAT | O_TRUNC, 0644);
  if (argc > 1 && !strcmp(argv[1], "threads")) {
    for (long writer = 0; writer < THREADS; writer++) pthread_create(&threads[writer], NULL, write_lines, (void *)writer);
    for (int writer = 0; writer < THREADS; writer++) pthread_join(threads[writer], NULL);
    printf("%d\n", THREADS * LINES);
  } else {
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    write_lines(0);
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", LINES + alarms);
  }
  // A cancellation unwinds through the shim.
  int ends[2];
  void *result;
  if (pipe(ends)) return 1;
  pthread_create(threads, NULL, read_for_ever, ends);
  pthread_cancel(threads[0]);
  pthread_join(threads[0], &result);
  return result != PTHREAD_CANCELED || close(fd);
}
