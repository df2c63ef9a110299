! Uses all of the output and checkpoint services from Fortran, with two clients. check_services.py reads the files.
module transforms
  use, intrinsic :: iso_c_binding
  implicit none
contains
  subroutine sum_and_scale(arguments, input, input_bytes, output, output_bytes)
    type(c_ptr), intent(in) :: arguments, input, output
    integer(c_size_t), intent(in) :: input_bytes, output_bytes
    real(8), pointer :: factor, result(:)
    integer, pointer :: raw(:)
    call c_f_pointer(arguments, factor)
    call c_f_pointer(input, raw, [input_bytes/4])
    call c_f_pointer(output, result, [output_bytes/8])
    result = factor*sum(raw)
  end subroutine
end module

program services
  use fatnode
  use transforms
  implicit none
  include "mpif.h"
  type(fatnode_offload) :: offload
  type(fatnode_transform) :: scale
  integer :: comm, rank, ierror

  call MPI_Init(ierror)
  call fatnode_create(offload, checkpoints=.true.)
  call fatnode_register_transform(offload, sum_and_scale, scale)
  call fatnode_split(offload, MPI_COMM_WORLD, comm)
  if (comm /= MPI_COMM_NULL) then
    call MPI_Comm_rank(comm, rank, ierror)
    call write_hdf5()
    call write_and_read()
    call checkpoints()
    call fatnode_finish(offload)
  end if
  call MPI_Finalize(ierror)

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) call fatnode_abort(what//"; the last error: "//fatnode_last_error())
  end subroutine

  subroutine refused(words)
    character(*), intent(in) :: words
    call expect(ierror /= FATNODE_OK .and. index(fatnode_last_error(), words) > 0, "expected: "//words)
  end subroutine

  subroutine write_hdf5()
    type(fatnode_output) :: output
    type(fatnode_variable) :: v(6)
    real(8), pointer :: grid(:, :)
    real(8) :: wide(8, 3)
    integer, target :: mesh(3)
    integer :: i, j, durable
    character(64) :: padded = "a.h5"
    call fatnode_output_open(offload, padded, output, compression=1, time_units="days since 2000-01-01", calendar="noleap", &
                             attributes=[fatnode_attribute("title", "two clients"), fatnode_attribute("range", [0.5d0, 2.5d0])])
    call fatnode_declare(output, "odd", 0, v(1), fatnode_layout([3], start=[1, 1], count=[3]), ierror=ierror)
    call refused("one value for each axis")
    call fatnode_declare(output, "odd", 0, v(1), fatnode_layout([3], start=[0], count=[1]), ierror=ierror)
    call refused("outside the shape")
    call fatnode_declare(output, "x", 0, v(1), fatnode_layout([3]), dimensions=["x"], replicated=.true., constant=.true.)
    call fatnode_declare(output, "grid", 0d0, v(2), units="K", dimensions=["x", "y"], single_precision=.true., &
                         layout=fatnode_layout([3_8, 4_8], [1, 2*rank + 1], [3, 2], ghosts=[1, 0], ghosts_after=[0, 1]))
    call fatnode_declare(output, "mesh", 0, v(3), fatnode_layout([5], indices=[4 + rank, 0, 1 + rank]), fill=-7)
    call fatnode_declare(output, "blocks", 0_2, v(4), fatnode_layout([4], start=[rank + 1, rank + 3], count=[1, 1]))
    call fatnode_declare(output, "energy", 0d0, v(5), combine=FATNODE_SUM)
    call fatnode_declare(output, "scaled", 0d0, v(6), fatnode_layout([2], [rank + 1], [1]), transform=scale, &
                         arguments=[rank + 1d0])

    call fatnode_alloc(offload, grid, [4, 3], lower=[0, 1])
    grid = reshape([((6*rank + 3*(j - 1) + i - 1, i=0, 3), j=1, 3)], [4, 3])
    mesh = [10*rank, 99, 10*rank + 1]
    call fatnode_write(v(2), 1, transpose(grid), ierror=ierror)
    call refused("the shape [4, 3] with its ghosts, not [3, 4]")
    call fatnode_write(v(2), 1, real(grid, 4), ierror=ierror)
    call refused("it takes float64, not float32")
    call fatnode_write_constant(v(1), [10, 20, 30])
    call fatnode_output_set_time(output, 1, 0.25d0)
    call fatnode_write(v(2), 1, grid, FATNODE_SHARE)
    call fatnode_write(v(3), 1_8, mesh, FATNODE_BORROW)
    call fatnode_write(v(4), 1, int(mesh(::2), 2))
    call fatnode_write(v(5), 1, rank + 1d0)
    call fatnode_write(v(6), 1, [1, 2, 3])
    call fatnode_output_wait(output, 1)
    call fatnode_output_durable(output, durable)
    call expect(durable == 1, "the durable step")
    call fatnode_output_start_file(output, "b.h5")
    wide(::2, :) = grid
    call fatnode_write(v(2), 2, wide(::2, :))
    call fatnode_output_end_step(output)
    call fatnode_output_flush(output)
    call fatnode_output_close(output)
  end subroutine

  subroutine write_and_read()
    type(fatnode_output) :: output
    type(fatnode_variable) :: list
    type(fatnode_prefetched) :: prefetched
    integer(8) :: particles(2, 2) = reshape([1, 2, 3, 4], [2, 2])
    integer(8), allocatable :: found(:)
    real :: table(3, 4)
    logical :: matches
    call fatnode_output_open(offload, "npy", output, format=FATNODE_NPY)
    call fatnode_declare(output, "particles", 0_8, list, fatnode_layout([2]), list=.true.)
    call fatnode_write(list, 7, particles(:1, :), ierror=ierror)
    call refused("an item has the shape [2], not [1]")
    call fatnode_write(list, 7, particles(:, :rank + 1))
    call fatnode_output_close(output)
    call fatnode_inspect(offload, fatnode_source("b.h5", "grid", step=2), found, 0.0, matches)
    call expect(matches .and. all(found == [3, 4]), "inspecting")

    table = -1
    call fatnode_prefetch(offload, fatnode_source("b.h5", "grid", record=1), 0.0, &
                          fatnode_layout([3, 4], [rank + 1, 1], [1, 4]), prefetched)
    do while (.not. fatnode_arrived(prefetched))
    end do
    call fatnode_read(prefetched, table(2, :))
    call expect(all(nint(table(2, :)) == [0, 3, 6, 9] + rank) .and. all(table(::2, :) < 0), "reading into a section")
  end subroutine

  subroutine checkpoints()
    type :: settings
      logical :: flag
      real :: value
    end type
    type(fatnode_checkpoints) :: saves
    type(settings), target :: alike
    complex(8), target :: own(3, 2)
    integer, target :: lent(2)
    character(2) :: name, text
    integer(c_size_t) :: bytes
    integer(8) :: step
    integer :: unit
    name = "f"//achar(48 + rank)
    own = cmplx(rank, 5, 8)
    lent = 8
    alike = settings(.true., 42)
    call fatnode_checkpoints_open(offload, "saves", saves, differential=2, compress=.true., interval_s=3600d0)
    call fatnode_protect(saves, "own", own(2, :))
    call fatnode_protect(saves, "lent", lent, mode=FATNODE_BORROW)
    call fatnode_protect(saves, "unwanted", own)
    call fatnode_protect(saves, "alike", alike, replicated=.true.)
    call fatnode_protect_file(saves, "file", name)
    call fatnode_unprotect(saves, "unwanted")
    call fatnode_restore(saves, step)
    call expect(step == -1, "nothing yet")
    call expect(.not. fatnode_due(saves), "not due")
    call expect(.not. fatnode_should_stop(saves), "no stop")

    open (newunit=unit, file=name)
    write (unit, "(a)") name
    flush (unit)
    call fatnode_save_region(saves, 3, "alike")
    alike%value = 0
    call fatnode_save(saves, 3)
    call fatnode_reclaim(saves)
    close (unit, status="delete")
    own = 0
    lent = 0
    call fatnode_checkpoints_wait(saves)
    call fatnode_checkpoints_flush(saves)
    call fatnode_saved(saves, step, "own", bytes)
    call expect(step == 3 .and. bytes == 32, "what is saved")
    call fatnode_restore(saves, step)
    call expect(all(abs(own(2, :) - cmplx(rank, 5, 8)) < 0.1) .and. all(abs(own(::2, :)) < 0.1), "a section")
    open (newunit=unit, file=name)
    read (unit, "(a)") text
    call expect(step == 3 .and. all(lent == 8) .and. nint(alike%value) == 42 .and. text == name, "restoring")
    call fatnode_checkpoints_close(saves)
  end subroutine
end program
