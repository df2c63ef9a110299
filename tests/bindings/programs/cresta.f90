! A program written for the CRESTA interface, with internal procedures as callbacks.
! The arguments are the servers to ask for (or `flag`, which makes rank 0 one), and the number to expect.
program cresta
  use os
  implicit none
  include "mpif.h"
  integer, target :: numbers(6), counts(3)
  real, target :: singles(2)
  double precision, target :: grid(3, 4), theirs(4)
  character(11), target :: words
  character(0), target :: nothing
  type(os_data), target :: second, third
  integer :: fetched(50000), sending
  integer :: put, get, both, fetch, anywhere, last, requests(20), request
  integer :: ierror, rank, comm, nservers, expected, k, served
  character(8) :: word

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call get_command_argument(2, word)
  read (word, *) expected
  served = 0
  call os_register(put_data, put, direction=1)
  call os_register(get_data, get, SERVER_SAME, OS_FROM_SERVER)
  call os_register(change_data, both, SERVER_ANY, OS_BOTH_WAYS)
  call os_register(fetch_data, fetch)
  call os_register(count_call, anywhere, SERVER_ANY)
  call os_register(count_call, last, max(expected, 1))
  call expect(put == 1 .and. last == 6, "handles count from 1")
  call get_command_argument(1, word)
  if (word == "flag") then
    call os_start(MPI_COMM_WORLD, comm, nservers, rank == 0)
  else
    read (word, *) nservers
    call os_start(MPI_COMM_WORLD, comm, nservers)
  end if
  call expect(nservers == expected, "the number of servers")

  if (comm /= MPI_COMM_NULL) then
    do k = 1, size(requests)
      call os_func_start(put, k, requests(k))
    end do
    do k = size(requests), 1, -1
      call os_func_wait(put, requests(k))
    end do

    grid = 0
    call os_func_start(get, 5, request)
    call os_func_wait(get, request)
    call expect(all(counts == [5, rank, 7]) .and. words == "from server", "data from the server")
    call expect(all(nint(grid(2, :)) == [1, 2, 3, 4]) .and. nint(sum(grid)) == 10, "the server's own array")

    call os_func_start(both, 3, request)
    call os_func_wait(both, request)
    call expect(all(nint(grid(2, :)) == [3, 6, 9, 12]) .and. all(counts == [6, rank + 1, 8]), "data both ways")

    call os_func_start(fetch, 9, request)
    call os_func_wait(fetch, request)
    call MPI_Wait(sending, MPI_STATUS_IGNORE, ierror)

    call os_func_start(anywhere, 0, requests(1))
    call os_func_start(last, 100, requests(2))
    call os_func_wait(anywhere, requests(1))
    if (command_argument_count() > 2) call os_func_wait(anywhere, requests(1))
  end if
  call os_finalise
  print "(a, i0, a, l1, a, i0)", "rank ", rank, " server ", comm == MPI_COMM_NULL, " served ", served
  call MPI_Finalize(ierror)

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    write (0, *) "wrong: ", what
    error stop
  end subroutine

  subroutine put_data(key, data, flag)
    integer, intent(in) :: key
    type(os_data), intent(inout) :: data
    logical, intent(in) :: flag
    if (flag) then
      call expect(.not. (associated(data%i) .or. associated(data%c) .or. associated(data%p)), "null pointers")
      numbers = key*[1, 0, 2, 0, 3, 0] + rank
      singles = [0.5, 1.5]
      words = "hello world"
      grid = key
      data%i => numbers(::2)
      data%c => words
      data%p => second
      second = os_data()
      second%p => third
      third%r => singles
      third%d => grid(2, :)
      third%i => numbers(1:0)
      third%c => nothing
    else
      call expect(all(data%i == key*[1, 2, 3] + get_active_client_rank()), "integers")
      call expect(data%c == "hello world" .and. len(data%c) == 11, "characters")
      call expect(.not. (associated(data%r) .or. associated(data%d) .or. associated(data%p%i)), "unused pointers")
      call expect(all(nint(2*data%p%p%r) == [1, 3]) .and. all(nint(data%p%p%d) == key), "the chain")
      call expect(associated(data%p%p%i) .and. size(data%p%p%i) == 0 .and. len(data%p%p%c) == 0, "empty data")
      call expect(.not. associated(data%p%p%p), "the chain's end")
    end if
  end subroutine

  subroutine get_data(key, data, flag)
    integer :: key
    type(os_data) :: data
    logical :: flag
    if (flag) then
      data%i => counts
      data%c => words
      data%d => grid(2, :)
    else
      data%i = [key, get_active_client_rank(), 7]
      data%c = "from server"
      theirs = [1, 2, 3, 4]
      data%d => theirs
    end if
  end subroutine

  subroutine change_data(key, data, flag)
    integer :: key
    type(os_data) :: data
    logical :: flag
    if (flag) then
      data%d => grid(2, :)
      data%p => second
      second = os_data()
      second%i => counts
    else
      data%d = key*data%d
      data%p%i = data%p%i + 1
    end if
  end subroutine

  subroutine fetch_data(key, flag)
    integer :: key
    logical :: flag
    integer, save :: received(50000)
    integer :: server
    if (flag) then
      fetched = rank + key
      ! Rank 0 if the flag has made it one; else this client's among the last, or this rank itself.
      call MPI_Comm_size(comm, server, ierror)
      if (nservers > 1) server = server + rank*nservers/server
      if (word == "flag") server = 0
      if (nservers == 0) server = rank
      call MPI_Isend(fetched, size(fetched), MPI_INTEGER, server, key, MPI_COMM_WORLD, sending, ierror)
    else
      call MPI_Recv(received, size(received), MPI_INTEGER, get_active_client_rank(), key, MPI_COMM_WORLD, &
                    MPI_STATUS_IGNORE, ierror)
      call expect(all(received == get_active_client_rank() + key), "data fetched with MPI")
    end if
  end subroutine

  subroutine count_call(key, flag)
    integer :: key
    logical :: flag
    if (.not. flag) served = served + key
  end subroutine
end program
