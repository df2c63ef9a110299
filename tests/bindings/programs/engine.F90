! Uses all of the engine from Fortran: with mpi_f08 if F08 is defined, and otherwise with integer handles.
! The arguments are the number of servers and, optionally, `unchecked`.
module handlers
  use, intrinsic :: iso_c_binding
  use fatnode
  implicit none

  type :: parameters
    real(8) :: factor
    integer :: step
    character(5) :: label
    logical :: flag
  end type

  type(fatnode_call) :: held
  integer :: polls = 0, steps(3) = 0

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) call fatnode_abort(what//"; the last error: "//fatnode_last_error())
  end subroutine

  subroutine refused(ierror, words)
    integer, intent(in) :: ierror
    character(*), intent(in) :: words
    call expect(ierror /= FATNODE_OK .and. index(fatnode_last_error(), words) > 0, "expected: "//words)
  end subroutine

  subroutine run_next(call)
    type(fatnode_call), intent(in) :: call
    type(parameters) :: given
    call fatnode_arguments(call, given)
    given%step = given%step + 1
    call fatnode_reply(call, given)
  end subroutine

  subroutine run_text(call)
    type(fatnode_call), intent(in) :: call
    type(c_ptr) :: address
    integer(c_size_t) :: bytes
    character, pointer :: letters(:)
    call fatnode_get_input(call, 1, address, bytes)
    call c_f_pointer(address, letters, [bytes])
    call fatnode_reply(call, letters(bytes:1:-1))
  end subroutine

  ! Replies with the shape of a 3-D input, and its sum weighted by position.
  subroutine run_weigh(call)
    type(fatnode_call), intent(in) :: call
    real(8), pointer :: cube(:, :, :), row(:), square(:, :)
    real(4), pointer :: single(:)
    integer :: ierror
    call fatnode_get_input(call, 1, cube)
    call fatnode_get_input(call, 1, row)
    call expect(all(lbound(cube) == 1) .and. size(row) == size(cube), "bounds")
    call fatnode_get_input(call, 1, single, ierror)
    call refused(ierror, "input 1 has another type or kind")
    call fatnode_get_input(call, 1, square, ierror)
    call refused(ierror, "input 1 has rank 3, and the pointer rank 2")
    call fatnode_get_input(call, 0, row, ierror)
    call refused(ierror, "no input 0")
    call fatnode_reply(call, weight(cube))
  end subroutine

  function weight(cube)
    real(8), intent(in) :: cube(:, :, :)
    real(8) :: weight(4)
    integer :: i
    weight = [real(shape(cube), 8), sum(pack(cube, .true.)*[(i, i=1, size(cube))])]
  end function

  subroutine run_kinds(call)
    type(fatnode_call), intent(in) :: call
    integer(1), pointer :: i1
    integer(2), pointer :: i2(:)
    integer(4), pointer :: i4(:, :)
    integer(8), pointer :: i8(:, :, :, :, :, :, :)
    real(4), pointer :: r4(:, :)
    complex(4), pointer :: c4(:)
    complex(8), pointer :: c8(:)
    integer :: i
    call fatnode_get_input(call, 1, i1)
    call fatnode_get_input(call, 2, i2)
    call fatnode_get_input(call, 3, i8)
    call fatnode_get_input(call, 4, c4)
    call fatnode_get_output(call, 1, i4)
    call fatnode_get_output(call, 2, r4)
    call fatnode_get_output(call, 3, c8)
    i4 = reshape([(i, i=1, size(i4))], shape(i4))
    r4 = r4 + real(i1 + sum(i2) + sum(i8))
    c8 = c8*c4
  end subroutine

  subroutine run_whoami(call)
    type(fatnode_call), intent(in) :: call
    type(fatnode_call_info) :: info
    call fatnode_get_info(call, info)
    call fatnode_reply(call, [info%client, info%server])
  end subroutine

  subroutine run_failing(call)
    type(fatnode_call), intent(in) :: call
    call fatnode_fail(call, "the mesh is tangled")
  end subroutine

  subroutine run_hold(call)
    type(fatnode_call), intent(in) :: call
    held = call
  end subroutine

  subroutine run_release(call)
    type(fatnode_call), intent(in) :: call
    call fatnode_answer(held)
    call fatnode_defer(call, run_next)
  end subroutine

  subroutine poll(more)
    logical, intent(out) :: more
    polls = polls + 1
    more = .false.
  end subroutine

  subroutine finish()
    if (polls > 0) print "(a)", "server finished"
  end subroutine

  subroutine step_1()
    steps(1) = steps(1) + 1
  end subroutine

  subroutine step_2()
    steps(2) = steps(2) + 1
  end subroutine

  subroutine step_3()
    steps(3) = steps(3) + 1
  end subroutine
end module

module messages
#ifdef F08
  use mpi_f08
#endif
  use fatnode
  implicit none
#ifndef F08
  include "mpif.h"
#endif
contains
  subroutine run_total(calls, servers)
    type(fatnode_call), intent(in) :: calls(:)
    integer, intent(in) :: servers
    integer :: k, part, own, total, ierror
    own = 0
    do k = 1, size(calls)
      call fatnode_arguments(calls(k), part)
      own = own + part
    end do
#ifdef F08
    call MPI_Allreduce(own, total, 1, MPI_INTEGER, MPI_SUM, MPI_Comm(servers), ierror)
#else
    call MPI_Allreduce(own, total, 1, MPI_INTEGER, MPI_SUM, servers, ierror)
#endif
    do k = 1, size(calls)
      call fatnode_reply(calls(k), total)
    end do
  end subroutine
end module

program engine
  use handlers
  use messages
  implicit none
#ifdef F08
  type(MPI_Comm) :: comm
#else
  integer :: comm
#endif
  type(fatnode_offload) :: offload
  type(fatnode_handler) :: next, text, weigh, kinds, whoami, failing, hold, release, total
  type(fatnode_request) :: request
  character(16) :: word
  integer :: ierror, provided, servers, rank, ranks, found

  call MPI_Init_thread(MPI_THREAD_MULTIPLE, provided, ierror)
  call get_command_argument(1, word)
  read (word, *) servers
  call fatnode_create(offload, servers=1, server_nodes=1, ierror=ierror)
  call refused(ierror, "in one way only")
  call fatnode_create(offload, servers=servers, buffer_bytes=2_8**26)
  call fatnode_register(offload, "next", run_next, next)
  call fatnode_register(offload, "text", run_text, text)
  call fatnode_register(offload, "weigh", run_weigh, weigh)
  call fatnode_register(offload, "kinds", run_kinds, kinds)
  call fatnode_register(offload, "whoami", run_whoami, whoami)
  call fatnode_register(offload, "failing   ", run_failing, failing)
  call fatnode_register(offload, "hold", run_hold, hold, deferred=.true.)
  call fatnode_register(offload, "release", run_release, release, deferred=.true.)
  call fatnode_register_collective(offload, "total", run_total, total)
  call fatnode_on_poll(offload, poll)
  call fatnode_on_finish(offload, finish)
  call fatnode_split(offload, MPI_COMM_WORLD, comm)
  if (comm /= MPI_COMM_NULL) then
    call MPI_Comm_rank(comm, rank, ierror)
    call MPI_Comm_size(comm, ranks, ierror)
    call fatnode_start(failing, request=request)
    if (command_argument_count() > 1 .and. rank == 0) call fatnode_wait(request)
    call fatnode_wait(request, ierror=ierror)
    call expect(ierror == FATNODE_ERROR_HANDLER, "the code")
    call refused(ierror, "handler `failing` failed")
    call small_calls()
    call arrays()
    call all_kinds()
    if (rank == 0) call waiting()
    call fatnode_start(total, rank, request=request)
    call fatnode_wait(request, found)
    call expect(found == ranks*(ranks - 1)/2, "the collective call")
    call progress()
    call fatnode_finish(offload)
    call fatnode_finish(offload, ierror)
    call refused(ierror, "stale")
    call MPI_Comm_free(comm, ierror)
    print "(a)", "client finished"
  end if
  call MPI_Finalize(ierror)

contains

  subroutine small_calls()
    type(parameters) :: back
    type(fatnode_stats) :: stats
    character(12) :: reversed
    integer(c_size_t) :: bytes
    integer :: server, count, places(2, 2)
    call fatnode_start(next, parameters(0.5d0, 7, "hello", .true.), request=request)
    call fatnode_wait(request, back)
    call expect(back%step == 8 .and. back%label == "hello" .and. back%flag, "a derived type")
    call fatnode_start(text, data="drawer", request=request)
    call fatnode_wait(request, reversed, bytes)
    call expect(reversed(:bytes) == "reward", "characters")
    call fatnode_get_servers(offload, count)
    do server = 1, count
      places = -1
      call fatnode_route(whoami, server)
      call fatnode_start(whoami, request=request)
      call fatnode_wait(request, places(2, :))
      call expect(all(places(2, :) == [rank, server]) .and. all(places(1, :) == -1), "routes, and a reply with gaps")
    end do
    call fatnode_get_stats(offload, stats)
    call expect(stats%calls == 3 + count .and. stats%bytes_sent == 6, "statistics")
  end subroutine

  subroutine weighed(expected, what)
    real(8), intent(in) :: expected(:, :, :)
    character(*), intent(in) :: what
    real(8) :: reply(4)
    call fatnode_wait(request, reply)
    call expect(all(abs(reply - weight(expected)) < 0.5), what)
  end subroutine

  subroutine arrays()
    real(8), target :: cube(0:9, 8, 7)
    real(8), pointer :: buffer(:, :, :)
    integer :: i
    cube = reshape([(mod(i*i, 101), i=1, size(cube))], shape(cube))
    call fatnode_start(weigh, data=cube, request=request)
    call weighed(cube, "a whole array")
    call fatnode_start(weigh, data=cube + 1, request=request)
    call weighed(cube + 1, "an expression")
    call fatnode_start(weigh, data=cube(1:8, 2:7, 2:6), request=request)
    call weighed(cube(1:8, 2:7, 2:6), "an interior")
    call fatnode_start(weigh, data=cube(9:0:-3, :, 7:1:-2), request=request, mode=FATNODE_BORROW)
    call weighed(cube(9:0:-3, :, 7:1:-2), "backward strides")
    call fatnode_start(weigh, data=cube(:, 5:2, :), request=request)
    call weighed(cube(:, 5:2, :), "an empty section")
    call fatnode_reserve(offload, 4480_c_size_t, 2)
    call fatnode_alloc(offload, buffer, [10, 8], ierror=ierror)
    call refused(ierror, "need 3 values")
    call fatnode_alloc(offload, buffer, shape(cube, 8), lower=[0, -1, 1])
    call expect(all(lbound(buffer) == [0, -1, 1]) .and. all(shape(buffer) == shape(cube)), "a buffer's bounds")
    buffer = cube
    call fatnode_start(weigh, data=buffer, request=request, mode=FATNODE_SHARE)
    call fatnode_free(buffer)
    call weighed(cube, "a shared buffer")
  end subroutine

  subroutine all_kinds()
    integer(1), target :: i1
    integer(2), target :: i2(3)
    integer(4), target :: i4(4, 3)
    integer(8), target :: i8(2, 1, 2, 1, 2, 1, 2)
    real(4), target :: r4(3, 3)
    complex(4), target :: c4(2)
    complex(8), target :: c8(2)
    i1 = 1; i2 = [10_2, 99_2, 20_2]; i4 = 0; i8 = 100; r4 = 0.5; c4 = (0, 1); c8 = (2, 3)
    call fatnode_start(kinds, data=i1, request=request, segments=[ &
                       fatnode_segment(i2(::2), FATNODE_COPY), fatnode_segment(i4(2:3, ::2), FATNODE_FILL), &
                       fatnode_segment(i8, FATNODE_BORROW), fatnode_segment(r4(:2, :), FATNODE_UPDATE), &
                       fatnode_segment(c4, FATNODE_COPY), fatnode_segment(c8, FATNODE_UPDATE)])
    call fatnode_wait(request)
    call expect(all(pack(i4, .true.) == [0, 1, 2, 0, 0, 0, 0, 0, 0, 3, 4, 0]), "filling a section")
    call expect(all(abs(r4(:2, :) - 1631.5) < 0.1) .and. all(abs(r4(3, :) - 0.5) < 0.1), "updating a section")
    call expect(all(abs(c8 - (-3, 2)) < 0.1), "complex numbers")
  end subroutine

  subroutine waiting()
    type(fatnode_request) :: requests(3)
    type(parameters) :: back
    logical :: complete
    call fatnode_start(hold, request=requests(2))
    call fatnode_wait_any(requests, found, seconds=0.01d0)
    complete = fatnode_test(requests(2))
    call expect(found == 0 .and. .not. complete, "a call that is held")
    call fatnode_start(release, parameters(0, 1, "", .false.), request=request)
    call fatnode_wait_any(requests, found)
    call fatnode_wait_all(requests)
    call fatnode_wait(request, back)
    call expect(found == 2 .and. back%step == 2, "deferred calls")
  end subroutine

  subroutine progress()
    type(fatnode_progress) :: engine
    type(fatnode_overlap) :: overlap
    integer(8) :: looks
    call fatnode_progress_start(engine)
    call fatnode_progress_begin(engine)
    looks = 0
    do while (looks == 0)
      call fatnode_progress_stats(engine, looks)
    end do
    call fatnode_progress_end(engine)
    call fatnode_progress_stop(engine)
    call fatnode_measure_overlap(MPI_COMM_SELF, 1, step_1, step_2, step_3, overlap)
    call expect(steps(1) == steps(3) .and. all(steps > 0) .and. overlap%compute_s > 0, "measuring overlap")
  end subroutine
end program
