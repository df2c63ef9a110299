// Assertions that end the whole job.
#pragma once

#include <fatnode.h>
#include <stdio.h>
#include <string.h>

static inline void expect(int holds, const char *what, int line) {
    char message[2048];
    if (holds) return;
    snprintf(message, sizeof message, "line %d: %s; the last error: %s", line, what, fatnode_last_error());
    fatnode_abort(message);
}

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == FATNODE_OK, #call, __LINE__)
#define FAILS(call, code, words) expect((call) == (code) && strstr(fatnode_last_error(), words), #call, __LINE__)
#define REFUSED(call, words) FAILS(call, FATNODE_ERROR_USAGE, words)
