/* Finds its world as a process set. With an argument, it then calls MPI_Init as well. */
#include "check.h"

int main(int argc, char **argv) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Info info;
    char size[16];
    int length = sizeof size, flag;
    /* Open MPI 5.0 calls the error handler even when MPI_Session_get_pset_info succeeds. */
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Initialized(&flag);
    CHECK(!flag);
    if (argc > 1) MPI_Init(NULL, NULL);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Session_get_pset_info(session, "mpi://WORLD", &info);
    MPI_Info_get_string(info, "mpi_size", &length, size, &flag);
    CHECK(flag && atoi(size) == count_ranks(comm));
    introduce(comm);
    if (argc > 1) CHECK(count_ranks(MPI_COMM_WORLD) == atoi(size));
    MPI_Info_free(&info);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    if (argc > 1) MPI_Finalize();
    return 0;
}
