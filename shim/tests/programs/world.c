/* Checks everything that a C program can see of MPI_COMM_WORLD. */
#include "check.h"

static int size, copies, deletions, errors, self_deletions;

static int attribute(MPI_Comm comm, int key) {
    int *value, found;
    MPI_Comm_get_attr(comm, key, &value, &found);
    CHECK(found);
    return *value;
}

static int on_copy(MPI_Comm comm, int key, void *state, void *from, void *to, int *copy) {
    CHECK(comm == MPI_COMM_WORLD && state == &copies);
    *(void **)to = from;
    *copy = ++copies;
    return MPI_SUCCESS;
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state) {
    deletions += comm == MPI_COMM_WORLD;
    return MPI_SUCCESS;
}

static int on_finalize(MPI_Comm comm, int key, void *position, void *state) {
    int finalized;
    MPI_Finalized(&finalized);
    CHECK(comm == MPI_COMM_SELF && !finalized && count_ranks(MPI_COMM_WORLD) == size);
    CHECK((long)position == self_deletions++);
    return MPI_SUCCESS;
}

static void on_error(MPI_Comm *comm, int *code, ...) {
    CHECK(*comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF);
    errors += *comm == MPI_COMM_WORLD;
}

static void check_identity(MPI_Comm copy) {
    char name[MPI_MAX_OBJECT_NAME];
    int length, relation;
    MPI_Comm_get_name(MPI_COMM_WORLD, name, &length);
    CHECK(!strcmp(name, "MPI_COMM_WORLD"));
    MPI_Comm_get_name(MPI_COMM_SELF, name, &length);
    CHECK(!strcmp(name, "MPI_COMM_SELF"));
    MPI_Comm_compare(MPI_COMM_WORLD, MPI_COMM_WORLD, &relation);
    CHECK(relation == MPI_IDENT);
    MPI_Comm_compare(copy, MPI_COMM_WORLD, &relation);
    CHECK(relation == MPI_CONGRUENT);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_WORLD)) == MPI_COMM_WORLD);
    PMPI_Comm_size(MPI_COMM_WORLD, &length);
    CHECK(length == size);
}

static void check_attributes(void) {
    int key;
    MPI_Comm copy;
    MPI_Comm_create_keyval(on_copy, on_delete, &key, &copies);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &size);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    check_identity(copy);
    CHECK(attribute(copy, key) == size && copies == 1);
    CHECK(attribute(MPI_COMM_WORLD, MPI_TAG_UB) >= 32767 && attribute(copy, MPI_TAG_UB) >= 32767);
    CHECK(attribute(MPI_COMM_WORLD, MPI_APPNUM) == 0);
    CHECK(attribute(MPI_COMM_WORLD, MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
    CHECK(attribute(MPI_COMM_WORLD, MPI_WTIME_IS_GLOBAL) <= 1);
    if (getenv("FATNODE_AGENT")) CHECK(attribute(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE) == size);
    MPI_Comm_free(&copy);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
    CHECK(deletions == 1);
}

static void check_errors(void) {
    MPI_Errhandler handler, current;
    int bytes;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &current);
    CHECK(current == handler);
    MPI_Send(NULL, 0, MPI_INT, size, 0, MPI_COMM_WORLD);
    CHECK(errors == 1);
    /* This error belongs to no communicator, and would be fatal without the handler. */
    MPI_Type_size(MPI_DATATYPE_NULL, &bytes);
    MPI_Errhandler_free(&current);
    MPI_Errhandler_free(&handler);
}

int main(int argc, char **argv) {
    int provided, level, finalized;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    MPI_Query_thread(&level);
    CHECK(provided == MPI_THREAD_SERIALIZED && level == provided);
    size = count_ranks(MPI_COMM_WORLD);
    introduce(MPI_COMM_WORLD);
    check_attributes();
    check_errors();
    for (long position = 2; position >= 0; position--) {
        int key;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, (void *)position);
        MPI_Comm_free_keyval(&key);
    }
    MPI_Finalize();
    MPI_Finalized(&finalized);
    CHECK(finalized && self_deletions == 3);
    return 0;
}
