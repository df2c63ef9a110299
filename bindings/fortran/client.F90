! Setting the engine up, and what a client does without arrays.
module fatnode_client
  use, intrinsic :: iso_c_binding
  use fatnode_base
  implicit none
  private
  public :: fatnode_stats, fatnode_create, fatnode_split, fatnode_finish, fatnode_route, fatnode_reserve
  public :: fatnode_wait_all, fatnode_wait_any, fatnode_test, fatnode_get_stats, fatnode_get_servers

  type, bind(c) :: fatnode_stats
    integer(c_int64_t) :: calls, bytes_sent, bytes_received
    real(c_double) :: server_busy_s, hand_off_s, fresh_memory_s, pool_full_s, queue_full_s, wait_s
  end type

  interface fatnode_split
    module procedure split, split_f08
  end interface

  procedure(c_action), bind(c, name="fatnode_finish") :: c_finish
  procedure(c_question), bind(c, name="fatnode_test") :: c_test
  procedure(c_action), bind(c, name="fatnode_use_checkpoints") :: c_use_checkpoints

  interface
    integer(c_int) function c_create(offload) bind(c, name="fatnode_create")
      import
      integer(c_int64_t), intent(out) :: offload
    end function

    integer(c_int) function c_set_servers(offload, servers, count) bind(c, name="fatnode_set_servers")
      import
      integer(c_int64_t), value :: offload
      integer(c_int), value :: servers, count
    end function

    integer(c_int) function c_set_buffer(offload, bytes) bind(c, name="fatnode_set_buffer")
      import
      integer(c_int64_t), value :: offload, bytes
    end function

    integer(c_int) function c_split(offload, comm, compute) bind(c, name="fatnode_f_split")
      import
      integer(c_int64_t), value :: offload
      integer(c_int), value :: comm
      integer(c_int), intent(out) :: compute
    end function

    integer(c_int) function c_route(handler, route) bind(c, name="fatnode_route")
      import
      integer(c_int64_t), value :: handler
      integer(c_int), value :: route
    end function

    integer(c_int) function c_reserve(offload, bytes, count) bind(c, name="fatnode_reserve")
      import
      integer(c_int64_t), value :: offload
      integer(c_size_t), value :: bytes, count
    end function

    integer(c_int) function c_wait_all(requests, count) bind(c, name="fatnode_wait_all")
      import
      type(fatnode_request), intent(inout) :: requests(*)
      integer(c_size_t), value :: count
    end function

    integer(c_int) function c_wait_any(requests, count, seconds, index) bind(c, name="fatnode_wait_any")
      import
      type(fatnode_request), intent(in) :: requests(*)
      integer(c_size_t), value :: count
      real(c_double), value :: seconds
      integer(c_int), intent(inout) :: index
    end function

    integer(c_int) function c_get_stats(offload, stats) bind(c, name="fatnode_get_stats")
      import
      integer(c_int64_t), value :: offload
      type(fatnode_stats), intent(out) :: stats
    end function

    integer(c_int) function c_get_servers(offload, count, home) bind(c, name="fatnode_get_servers")
      import
      integer(c_int64_t), value :: offload
      integer(c_int), intent(out), optional :: count, home
    end function
  end interface

contains

  ! At most one of the four ways to choose servers may be given. The launch overrides it, and `buffer_bytes`.
  ! `checkpoints` adds that service.
  subroutine fatnode_create(offload, servers_per_node, servers, server_nodes, is_server, buffer_bytes, checkpoints, ierror)
    type(fatnode_offload), intent(out) :: offload
    integer, intent(in), optional :: servers_per_node, servers, server_nodes
    logical, intent(in), optional :: is_server, checkpoints
    integer(c_int64_t), intent(in), optional :: buffer_bytes
    integer, intent(out), optional :: ierror
    integer, parameter :: PER_NODE = 1, TOTAL = 2, NODES = 3, FLAG = 4
    integer :: status
    if (count([present(servers_per_node), present(servers), present(server_nodes), present(is_server)]) > 1) then
      status = misuse("fatnode_create: choose the servers in one way only")
    else
      status = c_create(offload%id)
    end if
    if (status == 0 .and. present(servers_per_node)) status = c_set_servers(offload%id, PER_NODE, servers_per_node)
    if (status == 0 .and. present(servers)) status = c_set_servers(offload%id, TOTAL, servers)
    if (status == 0 .and. present(server_nodes)) status = c_set_servers(offload%id, NODES, server_nodes)
    if (status == 0 .and. present(is_server)) status = c_set_servers(offload%id, FLAG, c_flag(is_server))
    if (status == 0 .and. present(buffer_bytes)) status = c_set_buffer(offload%id, buffer_bytes)
    if (status == 0 .and. c_flag(checkpoints) == 1) status = c_use_checkpoints(offload%id)
    call report(status, ierror)
  end subroutine

  ! Servers serve in here, and return MPI_COMM_NULL when every client has finished.
  subroutine split(offload, comm, compute, ierror)
    type(fatnode_offload), intent(in) :: offload
    integer, intent(in) :: comm
    integer, intent(out) :: compute
    integer, intent(out), optional :: ierror
    call report(c_split(offload%id, comm, compute), ierror)
  end subroutine

  subroutine split_f08(offload, comm, compute, ierror)
    type(fatnode_offload), intent(in) :: offload
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(out) :: compute
    integer, intent(out), optional :: ierror
    call split(offload, comm%MPI_VAL, compute%MPI_VAL, ierror)
  end subroutine

  subroutine fatnode_finish(offload, ierror)
    type(fatnode_offload), intent(in) :: offload
    integer, intent(out), optional :: ierror
    call report(c_finish(offload%id), ierror)
  end subroutine

  ! `route` is FATNODE_HOME, FATNODE_LEAST_BUSY, or a server's number from 1.
  subroutine fatnode_route(handler, route, ierror)
    type(fatnode_handler), intent(in) :: handler
    integer, intent(in) :: route
    integer, intent(out), optional :: ierror
    if (route == 0) then
      call report(misuse("fatnode_route: servers count from 1"), ierror)
    else
      call report(c_route(handler%id, merge(route - 1, route, route > 0)), ierror)
    end if
  end subroutine

  subroutine fatnode_reserve(offload, bytes, count, ierror)
    type(fatnode_offload), intent(in) :: offload
    integer(c_size_t), intent(in) :: bytes
    integer, intent(in) :: count
    integer, intent(out), optional :: ierror
    call report(c_reserve(offload%id, bytes, int(max(count, 0), c_size_t)), ierror)
  end subroutine

  subroutine fatnode_wait_all(requests, ierror)
    type(fatnode_request), intent(inout) :: requests(:)
    integer, intent(out), optional :: ierror
    call report(c_wait_all(requests, size(requests, kind=c_size_t)), ierror)
  end subroutine

  ! `index` is that of a complete request, which is still to be waited for, or 0 if there is none within `seconds`.
  subroutine fatnode_wait_any(requests, index, seconds, ierror)
    type(fatnode_request), intent(in) :: requests(:)
    integer, intent(out) :: index
    real(c_double), intent(in), optional :: seconds
    integer, intent(out), optional :: ierror
    real(c_double) :: limit
    limit = -1
    if (present(seconds)) limit = seconds
    index = -1
    call report(c_wait_any(requests, size(requests, kind=c_size_t), limit, index), ierror)
    index = index + 1
  end subroutine

  ! Whether waiting for the request would take no time.
  logical function fatnode_test(request, ierror)
    type(fatnode_request), intent(in) :: request
    integer, intent(out), optional :: ierror
    fatnode_test = ask(c_test, request%id, ierror)
  end function

  subroutine fatnode_get_stats(offload, stats, ierror)
    type(fatnode_offload), intent(in) :: offload
    type(fatnode_stats), intent(out) :: stats
    integer, intent(out), optional :: ierror
    call report(c_get_stats(offload%id, stats), ierror)
  end subroutine

  subroutine fatnode_get_servers(offload, count, home, ierror)
    type(fatnode_offload), intent(in) :: offload
    integer, intent(out), optional :: count, home, ierror
    call report(c_get_servers(offload%id, count, home), ierror)
    if (present(home)) home = home + 1
  end subroutine
end module
