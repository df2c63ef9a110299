! Checks what a Fortran program sees of MPI_COMM_WORLD, through the binding that a macro selects.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
! Intel's module departs from the standard here.
#if defined USE_MPI_F08 && defined __INTEL_COMPILER
#define BINDING bind(c)
#define FLAG logical(1)
#else
#define BINDING
#define FLAG logical
#endif

module callbacks
#if defined USE_MPI_F08
  use mpi_f08
#elif defined USE_MPI
  use mpi
#else
  include 'mpif.h'
#endif
  integer :: copies = 0, deletions = 0, errors = 0
contains
  subroutine on_copy(comm, key, state, from, to, copy, ierr) BINDING
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierr
    integer(MPI_ADDRESS_KIND) :: state, from, to
    FLAG :: copy
    if (comm == MPI_COMM_WORLD .and. state == 7) copies = copies + 1
    to = from + 1
    copy = .true.
    ierr = MPI_SUCCESS
  end subroutine

  subroutine on_delete(comm, key, value, state, ierr) BINDING
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierr
    integer(MPI_ADDRESS_KIND) :: value, state
    ! Open MPI hands Fortran's delete callbacks a meaningless handle, so the copy is told apart by its value.
    if (value /= 42) deletions = deletions + 1
    ierr = MPI_SUCCESS
  end subroutine

  subroutine on_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_WORLD) errors = errors + 1
  end subroutine

  integer(MPI_ADDRESS_KIND) function attribute(comm, key)
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierr
    logical :: found
    call MPI_Comm_get_attr(comm, key, attribute, found, ierr)
    if (.not. found) error stop 'an attribute is missing'
  end function
end module

program world
  use callbacks
  implicit none
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Errhandler) :: handler
  integer :: rank, ranks, key, length, ierr
  character(MPI_MAX_OBJECT_NAME) :: name

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Allreduce(1, ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
  call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, ierr)
  if (name /= 'MPI_COMM_WORLD') error stop 'name'
  if (attribute(MPI_COMM_WORLD, MPI_TAG_UB) < 32767) error stop 'MPI_TAG_UB'
  if (attribute(MPI_COMM_WORLD, MPI_APPNUM) /= 0) error stop 'MPI_APPNUM'

  call MPI_Comm_create_keyval(on_copy, on_delete, key, 7_MPI_ADDRESS_KIND, ierr)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 41_MPI_ADDRESS_KIND, ierr)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierr)
  if (attribute(copy, key) /= 42 .or. copies /= 1) error stop 'copy callback'
  call MPI_Comm_free(copy, ierr)
  call MPI_Comm_delete_attr(MPI_COMM_WORLD, key, ierr)
  if (deletions /= 1) error stop 'delete callback'

  call MPI_Comm_create_errhandler(on_error, handler, ierr)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, ierr)
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, ierr)
  if (errors /= 1) error stop 'error handler'

  call MPI_Comm_set_attr(MPI_COMM_SELF, key, 1_MPI_ADDRESS_KIND, ierr)
  call MPI_Finalize(ierr)
  if (deletions /= 2) error stop 'callback on MPI_COMM_SELF'
  print '(a, i0, a, i0)', 'rank ', rank, ' of ', ranks
end program
