! Rank 0 stays out of MPI until rank 1's synchronous send to it has ended.
program progress
  use mpi_f08
  implicit none
  type(MPI_Request) :: request
  integer :: rank, level, unit
  integer, asynchronous :: number = 0

  call MPI_Init()
  call MPI_Query_thread(level)
  if (level /= MPI_THREAD_SINGLE) error stop "the thread level has changed"
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) then
    call MPI_Irecv(number, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, request)
    call post("started")
    call await("done")
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    print "(a, i0)", "received ", number
  else
    call await("started")
    call MPI_Ssend(42, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
    call post("done")
  end if
  call MPI_Finalize()

contains

  subroutine post(name)
    character(*), intent(in) :: name
    open (newunit=unit, file=name)
    close (unit)
  end subroutine

  subroutine await(name)
    character(*), intent(in) :: name
    logical :: exists
    do
      inquire (file=name, exist=exists)
      if (exists) return
    end do
  end subroutine
end program
