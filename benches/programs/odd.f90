! Fortran's side of the `interfaces.*` rows. It does what src/bin/odd-ranks.rs does.
module handlers
  use fatnode
  implicit none
contains
  subroutine run_take(call)
    type(fatnode_call), intent(in) :: call
  end subroutine
end module

program odd
  use mpi_f08
  use handlers
  implicit none
  integer, parameter :: STEPS = 8
  type(fatnode_offload) :: offload
  type(fatnode_handler) :: take
  type(MPI_Comm) :: comm
  character(16) :: feature

  call MPI_Init()
  call fatnode_create(offload, checkpoints=.true.)
  call fatnode_register(offload, "take", run_take, take)
  call fatnode_split(offload, MPI_COMM_WORLD, comm)
  call get_command_argument(1, feature)
  if (comm /= MPI_COMM_NULL) call measure(feature == "call", feature == "output", number(2), number(3))
  call MPI_Finalize()

contains

  integer function number(position)
    integer, intent(in) :: position
    character(16) :: text
    call get_command_argument(position, text)
    read (text, *) number
  end function

  subroutine measure(calls, writes, count, length)
    logical, intent(in) :: calls, writes
    integer, intent(in) :: count, length
    real, allocatable, target :: values(:)
    real, pointer :: parts(:, :)
    type(fatnode_request) :: requests(count)
    type(fatnode_variable) :: variables(count)
    type(fatnode_output) :: output
    type(fatnode_checkpoints) :: saves
    character(16) :: name
    real(8) :: start, stalls(STEPS)
    integer :: i, step
    allocate (values(1 + count*length), source=1.0)
    parts(1:length, 1:count) => values(2:)
    call fatnode_output_open(offload, "odd.h5", output)
    call fatnode_checkpoints_open(offload, "checkpoints", saves)
    do i = 1, count
      write (name, "(a, i0)") "v", i
      if (writes) call fatnode_declare(output, trim(name), 0.0, variables(i), fatnode_layout([length], [1], [length]))
      if (.not. writes) call fatnode_protect(saves, trim(name), parts(:, i))
    end do
    do step = 1, STEPS
      start = MPI_Wtime()
      do i = 1, count
        if (calls) call fatnode_start(take, data=parts(:, i), request=requests(i))
        if (writes) call fatnode_write(variables(i), step, parts(:, i))
      end do
      if (.not. (calls .or. writes)) call fatnode_save(saves, step)
      stalls(step) = MPI_Wtime() - start
      if (calls) call fatnode_wait_all(requests)
      if (writes) call fatnode_output_flush(output)
      if (.not. (calls .or. writes)) call fatnode_checkpoints_wait(saves)
    end do
    print *, 1d6*stalls
    call fatnode_finish(offload)
  end subroutine
end program
