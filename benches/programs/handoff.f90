! Fortran's side of the `bindings.*` rows. It does what src/bin/bindings-ranks.rs does.
module handlers
  use fatnode
  implicit none
contains
  subroutine run_echo(call)
    type(fatnode_call), intent(in) :: call
    real(8) :: values(8)
    call fatnode_arguments(call, values)
    call fatnode_reply(call, values)
  end subroutine

  subroutine run_take(call)
    type(fatnode_call), intent(in) :: call
    real(8), pointer :: input(:, :)
    call fatnode_get_input(call, 1, input)
  end subroutine
end module

program handoff
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use handlers
  implicit none
  integer, parameter :: ROUNDS = 20000
  type(fatnode_offload) :: offload
  type(fatnode_handler) :: echo, take
  type(fatnode_request) :: request
  type(MPI_Comm) :: comm
  real(8), pointer :: field(:, :)
  real(8) :: medians(3)
  integer :: k

  interface
    subroutine usleep(microseconds) bind(c)
      import
      integer(c_int), value :: microseconds
    end subroutine
  end interface

  call MPI_Init()
  call fatnode_create(offload)
  call fatnode_register(offload, "echo", run_echo, echo)
  call fatnode_register(offload, "take", run_take, take)
  call fatnode_split(offload, MPI_COMM_WORLD, comm)
  if (comm /= MPI_COMM_NULL) then
    medians(1) = median([(round_trip(), k=1, 21)])
    call fatnode_alloc(offload, field, [8192, 4096])
    field = 1
    medians(2) = median([(stall(FATNODE_COPY), k=1, 9)])
    medians(3) = median([(stall(FATNODE_SHARE), k=1, 31)])
    print *, 1d6*medians
    call fatnode_finish(offload)
  end if
  call MPI_Finalize()

contains

  real(8) function round_trip()
    real(8) :: values(8), start
    integer :: round
    values = 0.5
    start = MPI_Wtime()
    do round = 1, ROUNDS
      call fatnode_start(echo, values, request=request)
      call fatnode_wait(request, values)
    end do
    round_trip = (MPI_Wtime() - start)/ROUNDS
  end function

  real(8) function stall(mode)
    integer, intent(in) :: mode
    real(8) :: start
    call usleep(5000)
    start = MPI_Wtime()
    call fatnode_start(take, data=field, request=request, mode=mode)
    stall = MPI_Wtime() - start
    call fatnode_wait(request)
  end function

  real(8) function median(samples)
    real(8), intent(in) :: samples(:)
    integer :: i
    median = minval(samples, [(count(samples <= samples(i)) > size(samples)/2, i=1, size(samples))])
  end function
end program
