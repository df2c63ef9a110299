! A solver that offloads a function, writes a field and restarts from its checkpoints:
!   mpif90 solver.f90 -o solver $(pkg-config --cflags --libs fatnode-fortran)
!   fatnode run --servers-per-node 1 -- ./solver STEPS
module reporting
  use fatnode
  implicit none
contains
  ! Runs on a server, while the rank that called it computes.
  subroutine report(call)
    type(fatnode_call), intent(in) :: call
    real(8), pointer :: part(:, :)
    integer :: step
    call fatnode_arguments(call, step)
    call fatnode_get_input(call, 1, part)
    print "(a, i0, a, i0)", "step ", step, ": one rank's sum is ", nint(sum(part), 8)
  end subroutine
end module

program solver
  use mpi_f08
  use fatnode
  use reporting
  implicit none
  integer, parameter :: NX = 40, NY = 60
  type(fatnode_offload) :: offload
  type(fatnode_handler) :: reporter
  type(MPI_Comm) :: comm
  character(16) :: argument = "10"
  integer :: steps

  call MPI_Init()
  if (command_argument_count() > 0) call get_command_argument(1, argument)
  read (argument, *) steps
  call fatnode_create(offload, checkpoints=.true.)
  call fatnode_register(offload, "report", report, reporter)
  call fatnode_split(offload, MPI_COMM_WORLD, comm)
  if (comm /= MPI_COMM_NULL) call solve()
  call MPI_Finalize()

contains

  subroutine solve()
    real(8), allocatable, target :: u(:, :)
    type(fatnode_layout) :: layout
    type(fatnode_checkpoints) :: checkpoints
    type(fatnode_output) :: output
    type(fatnode_variable) :: variable
    integer :: rank, ranks, first, last, saved, step, i, j

    call MPI_Comm_rank(comm, rank)
    call MPI_Comm_size(comm, ranks)
    first = NY*rank/ranks + 1
    last = NY*(rank + 1)/ranks
    allocate (u(0:NX + 1, first - 1:last + 1), source=0d0)
    layout = fatnode_layout([NX, NY], start=[1, first], count=[NX, last - first + 1], ghosts=[1, 1])

    call fatnode_checkpoints_open(offload, "checkpoints", checkpoints)
    call fatnode_protect(checkpoints, "u", u, layout)
    call fatnode_restore(checkpoints, saved)
    if (saved >= 0 .and. rank == 0) print "(a, i0)", "resumed at step ", saved
    saved = max(saved, 0)

    call fatnode_output_open(offload, "field.h5", output, resume_step=saved, &
                             existing=merge(FATNODE_RESUME, FATNODE_REFUSE, fatnode_was_used(checkpoints)))
    call fatnode_declare(output, "u", 0d0, variable, layout)

    do step = saved + 1, steps
      do concurrent(i=1:NX, j=first:last)
        u(i, j) = u(i, j) + (j - 1)*NX + i - 1
      end do
      call fatnode_start(reporter, step, u(1:NX, first:last))
      call fatnode_write(variable, step, u)
      if (mod(step, 2) == 0) call fatnode_save(checkpoints, step)
    end do
    call fatnode_finish(offload)
  end subroutine
end program
