! The offload-server interface of the CRESTA project, on fatnode's engine. Errors end the job.
module os
  use fatnode
  use fatnode_base, only: MPI_Comm, place_in
  use fatnode_os_data
  implicit none
  private
  public :: os_data, os_register, os_start, os_func_start, os_func_wait, os_finalise, get_active_client_rank

  integer, parameter, public :: SERVER_SAME = 0, SERVER_ANY = -1
  integer, parameter, public :: OS_TO_SERVER = 1, OS_FROM_SERVER = 2, OS_BOTH_WAYS = 3
  integer, parameter :: NO_DATA = 0, MODES(3) = [FATNODE_COPY, FATNODE_FILL, FATNODE_UPDATE]

  interface os_start
    module procedure start, start_f08
  end interface

  type :: registration
    ! With a direction it takes (key, data, flag), and without one (key, flag).
    procedure(), pointer, nopass :: func => null()
    integer :: server_usage, direction
    type(fatnode_handler) :: handler
  end type

  type :: open_request
    ! 0 while the slot is free.
    integer :: handle = 0
    integer :: next_free = 0
    type(fatnode_request) :: request = fatnode_request()
  end type

  integer, parameter :: REGISTERING = 0, CLIENT = 1, SERVER = 2
  integer :: role = REGISTERING, server_ranks = 0, own_rank = 0, active_client = -1, first_free = 0
  type(fatnode_offload) :: offload
  type(registration), allocatable :: functions(:)
  type(open_request), allocatable :: requests(:)

contains

  subroutine os_register(func, handle, server_usage, direction)
    procedure() :: func
    integer, intent(out) :: handle
    integer, intent(in), optional :: server_usage, direction
    type(registration) :: new
    call need(role == REGISTERING, "os_register must come before os_start")
    new%func => func
    new%server_usage = SERVER_SAME
    new%direction = NO_DATA
    if (present(server_usage)) new%server_usage = server_usage
    if (present(direction)) new%direction = direction
    call need(new%server_usage >= SERVER_ANY, "os_register: server_usage must be SERVER_SAME, SERVER_ANY or a number from 1")
    call need(.not. present(direction) .or. any(new%direction == [1, 2, 3]), "os_register: direction must be 1, 2 or 3")
    if (.not. allocated(functions)) allocate (functions(0))
    functions = [functions, new]
    handle = size(functions)
  end subroutine

  ! `nservers` has no intent, so that it can be a constant where that many are provided.
  subroutine start(comm, comm_compute, nservers, flag)
    integer, intent(in) :: comm
    integer, intent(out) :: comm_compute
    integer :: nservers
    logical, intent(in), optional :: flag
    type(fatnode_handler) :: counting
    character(48) :: name
    integer :: ranks, clients, compute_rank, k
    call need(role == REGISTERING, "os_start has been called already")
    if (.not. allocated(functions)) allocate (functions(0))
    call place_in(comm, own_rank, ranks)
    if (present(flag)) call fatnode_create(offload, is_server=flag)
    if (.not. present(flag)) call fatnode_create(offload, servers=max(0, min(nservers, ranks - 1)))
    call fatnode_register_collective(offload, "os_start", count_servers, counting)
    do k = 1, size(functions)
      associate (f => functions(k))
        write (name, "('os function ', i0, ', direction ', i0)") k, f%direction
        call fatnode_register(offload, name, serve, f%handler)
        if (f%server_usage == SERVER_ANY) call fatnode_route(f%handler, FATNODE_LEAST_BUSY)
        if (f%server_usage > 0) call fatnode_route(f%handler, f%server_usage)
      end associate
    end do
    role = SERVER
    call fatnode_split(offload, comm, comm_compute)
    call place_in(comm_compute, compute_rank, clients)
    if (clients > 0) then
      role = CLIENT
      server_ranks = ranks - clients
      if (server_ranks > 0) call fatnode_start(counting)
    end if
    if (nservers /= server_ranks) nservers = server_ranks
  end subroutine

  subroutine start_f08(comm, comm_compute, nservers, flag)
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(out) :: comm_compute
    integer :: nservers
    logical, intent(in), optional :: flag
    call start(comm%MPI_VAL, comm_compute%MPI_VAL, nservers, flag)
  end subroutine

  ! The launch may override the program's choice, so servers have to find out how many they are.
  subroutine count_servers(calls, servers)
    type(fatnode_call), intent(in) :: calls(:)
    integer, intent(in) :: servers
    integer :: k
    call place_in(servers, k, server_ranks)
    do k = 1, size(calls)
      call fatnode_answer(calls(k))
    end do
  end subroutine

  subroutine os_func_start(handle, tag, request)
    integer, intent(in) :: handle, tag
    integer, intent(out) :: request
    type(os_data), target :: data
    type(fatnode_segment), allocatable :: segments(:)
    integer, allocatable :: used(:)
    call need(role == CLIENT, "os_func_start is for clients, between os_start and os_finalise")
    call need(handle >= 1 .and. handle <= size(functions), "os_func_start: the handle is not from os_register")
    associate (f => functions(handle))
      call need(server_ranks == 0 .or. f%server_usage <= server_ranks, "os_func_start: there is no server of that number")
      call run(f, tag, data, .true.)
      request = open_slot(handle)
      if (server_ranks == 0) then
        call serve_here(f, tag, data)
      else if (f%direction == NO_DATA) then
        call fatnode_start(f%handler, [handle, tag], request=requests(request)%request)
      else
        call describe(data, MODES(f%direction), used, segments)
        call fatnode_start(f%handler, [handle, tag, used], request=requests(request)%request, segments=segments)
      end if
    end associate
  end subroutine

  subroutine os_func_wait(handle, request)
    integer, intent(in) :: handle, request
    logical :: is_open
    is_open = role == CLIENT .and. allocated(requests) .and. handle > 0
    if (is_open) is_open = request >= 1 .and. request <= size(requests)
    if (is_open) is_open = requests(request)%handle == handle
    call need(is_open, "os_func_wait: the request is not an open one of this handle")
    call fatnode_wait(requests(request)%request)
    requests(request) = open_request(next_free=first_free)
    first_free = request
  end subroutine

  ! In a server's callback, the caller's rank in the communicator of `os_start`. Elsewhere it is -1.
  integer function get_active_client_rank()
    get_active_client_rank = active_client
  end function

  ! Waits for the open requests. Afterwards, all can begin again with `os_register`.
  subroutine os_finalise()
    call need(role /= REGISTERING, "os_finalise must come after os_start")
    if (role == CLIENT) call fatnode_finish(offload)
    if (allocated(requests)) deallocate (requests)
    deallocate (functions)
    role = REGISTERING
    first_free = 0
  end subroutine

  subroutine serve(call)
    type(fatnode_call), intent(in) :: call
    type(fatnode_call_info) :: info
    integer, allocatable :: arguments(:)
    type(os_data), allocatable, target :: links(:), home(:)
    call fatnode_get_info(call, info)
    allocate (arguments(8*info%arguments_size/storage_size(0)))
    call fatnode_arguments(call, arguments)
    associate (f => functions(arguments(1)), tag => arguments(2), used => arguments(3:))
      allocate (links(max(1, size(used)/4)), home(max(1, size(used)/4)))
      if (f%direction /= NO_DATA) call receive(call, used, f%direction > OS_TO_SERVER, links)
      if (f%direction > OS_TO_SERVER) call receive(call, used, .true., home)
      active_client = info%client
      call run(f, tag, links(1), .false.)
      active_client = -1
      call bring_home(links(1), home(1))
    end associate
  end subroutine

  ! With no server rank, the client plays that part at once. On a thread, the callback would race with the program.
  subroutine serve_here(f, tag, data)
    type(registration), intent(in) :: f
    integer, intent(in) :: tag
    type(os_data), intent(in) :: data
    type(os_data), pointer :: copies(:)
    type(os_data), allocatable, target :: links(:)
    integer :: k
    call duplicate(data, copies)
    allocate (links, source=copies)
    do k = 2, size(links)
      links(k - 1)%p => links(k)
    end do
    active_client = own_rank
    call run(f, tag, links(1), .false.)
    active_client = -1
    if (f%direction > OS_TO_SERVER) call bring_home(links(1), data)
    call discard(copies)
  end subroutine

  subroutine run(f, tag, data, on_client)
    type(registration), intent(in) :: f
    integer, intent(in) :: tag
    type(os_data), target, intent(inout) :: data
    logical, intent(in) :: on_client
    integer :: key
    logical :: flag
    ! Copies, because the callback may declare any intent.
    key = tag
    flag = on_client
    if (f%direction == NO_DATA) call f%func(key, flag)
    if (f%direction /= NO_DATA) call f%func(key, data, flag)
  end subroutine

  integer function open_slot(handle)
    integer, intent(in) :: handle
    integer :: k, slots
    if (.not. allocated(requests)) allocate (requests(0))
    if (first_free == 0) then
      slots = size(requests)
      requests = [requests, (open_request(next_free=k + 1), k=slots + 1, 2*slots), open_request()]
      first_free = slots + 1
    end if
    open_slot = first_free
    first_free = requests(open_slot)%next_free
    requests(open_slot)%handle = handle
  end function

  subroutine need(condition, message)
    logical, intent(in) :: condition
    character(*), intent(in) :: message
    if (.not. condition) call fatnode_abort(message)
  end subroutine
end module
