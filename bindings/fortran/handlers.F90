! Registering the program's subroutines, and what they can do with a call.
! C calls them through the `run_` functions, with the subroutine as the context.
module fatnode_handlers
  use, intrinsic :: iso_c_binding
  use fatnode_base
  implicit none
  private
  public :: fatnode_register, fatnode_register_collective, fatnode_on_poll, fatnode_on_finish
  public :: fatnode_call_info, fatnode_get_info, fatnode_fail, fatnode_answer, fatnode_defer

  type, bind(c) :: fatnode_call_info
    integer(c_int) :: client, server
    integer(c_size_t) :: arguments_size, inputs, outputs
  end type

  abstract interface
    subroutine handler_procedure(call)
      import
      type(fatnode_call), intent(in) :: call
    end subroutine

    ! `servers` is an integer communicator. For mpi_f08, it is `MPI_Comm(servers)`.
    subroutine collective_procedure(calls, servers)
      import
      type(fatnode_call), intent(in) :: calls(:)
      integer, intent(in) :: servers
    end subroutine

    subroutine poll_procedure(more)
      logical, intent(out) :: more
    end subroutine

    subroutine finish_procedure()
    end subroutine

    integer(c_int) function c_registration(offload, name, function, context, handler) bind(c)
      import
      integer(c_int64_t), value :: offload
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: function, context
      integer(c_int64_t), intent(out) :: handler
    end function

    integer(c_int) function c_hook(handle, function, context) bind(c)
      import
      integer(c_int64_t), value :: handle
      type(c_funptr), value :: function, context
    end function
  end interface

  procedure(c_registration), bind(c, name="fatnode_register") :: c_register
  procedure(c_registration), bind(c, name="fatnode_register_deferred") :: c_register_deferred
  procedure(c_hook), bind(c, name="fatnode_on_poll") :: c_on_poll
  procedure(c_hook), bind(c, name="fatnode_on_finish") :: c_on_finish
  procedure(c_hook), bind(c, name="fatnode_defer") :: c_defer

  interface
    integer(c_int) function c_register_collective(offload, name, context, handler) &
      bind(c, name="fatnode_f_register_collective")
      import
      integer(c_int64_t), value :: offload
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: context
      integer(c_int64_t), intent(out) :: handler
    end function

    integer(c_int) function c_get_info(call, info) bind(c, name="fatnode_get_info")
      import
      integer(c_int64_t), value :: call
      type(fatnode_call_info), intent(inout) :: info
    end function

    integer(c_int) function c_fail(call, message) bind(c, name="fatnode_fail")
      import
      integer(c_int64_t), value :: call
      character(kind=c_char), intent(in) :: message(*)
    end function

    integer(c_int) function c_answer(call) bind(c, name="fatnode_answer")
      import
      integer(c_int64_t), value :: call
    end function
  end interface

contains

  ! The calls of a `deferred` handler stay open until `fatnode_answer` or `fatnode_defer`.
  subroutine fatnode_register(offload, name, procedure, handler, deferred, ierror)
    type(fatnode_offload), intent(in) :: offload
    character(*), intent(in) :: name
    procedure(handler_procedure) :: procedure
    type(fatnode_handler), intent(out) :: handler
    logical, intent(in), optional :: deferred
    integer, intent(out), optional :: ierror
    if (c_flag(deferred) == 1) then
      call report(c_register_deferred(offload%id, c_text(name), c_funloc(run), c_funloc(procedure), handler%id), ierror)
    else
      call report(c_register(offload%id, c_text(name), c_funloc(run), c_funloc(procedure), handler%id), ierror)
    end if
  end subroutine

  subroutine fatnode_register_collective(offload, name, procedure, handler, ierror)
    type(fatnode_offload), intent(in) :: offload
    character(*), intent(in) :: name
    procedure(collective_procedure) :: procedure
    type(fatnode_handler), intent(out) :: handler
    integer, intent(out), optional :: ierror
    call report(c_register_collective(offload%id, c_text(name), c_funloc(procedure), handler%id), ierror)
  end subroutine

  subroutine fatnode_on_poll(offload, procedure, ierror)
    type(fatnode_offload), intent(in) :: offload
    procedure(poll_procedure) :: procedure
    integer, intent(out), optional :: ierror
    call report(c_on_poll(offload%id, c_funloc(run_poll), c_funloc(procedure)), ierror)
  end subroutine

  subroutine fatnode_on_finish(offload, procedure, ierror)
    type(fatnode_offload), intent(in) :: offload
    procedure(finish_procedure) :: procedure
    integer, intent(out), optional :: ierror
    call report(c_on_finish(offload%id, c_funloc(run_finish), c_funloc(procedure)), ierror)
  end subroutine

  ! `client` is a rank, from 0, and `server` a number from 1.
  subroutine fatnode_get_info(call, info, ierror)
    type(fatnode_call), intent(in) :: call
    type(fatnode_call_info), intent(out) :: info
    integer, intent(out), optional :: ierror
    info = fatnode_call_info(0, 0, 0, 0, 0)
    call report(c_get_info(call%id, info), ierror)
    info%server = info%server + 1
  end subroutine

  ! Makes `message` the call's error.
  subroutine fatnode_fail(call, message, ierror)
    type(fatnode_call), intent(in) :: call
    character(*), intent(in) :: message
    integer, intent(out), optional :: ierror
    integer :: status
    status = c_fail(call%id, c_text(message))
    call report(merge(FATNODE_OK, status, status == FATNODE_ERROR_HANDLER), ierror)
  end subroutine

  subroutine fatnode_answer(call, ierror)
    type(fatnode_call), intent(in) :: call
    integer, intent(out), optional :: ierror
    call report(c_answer(call%id), ierror)
  end subroutine

  ! Has the server's worker thread run `procedure` as the call's handler.
  subroutine fatnode_defer(call, procedure, ierror)
    type(fatnode_call), intent(in) :: call
    procedure(handler_procedure) :: procedure
    integer, intent(out), optional :: ierror
    call report(c_defer(call%id, c_funloc(run), c_funloc(procedure)), ierror)
  end subroutine

  recursive integer(c_int) function run(id, context) bind(c, name="fatnode_f_run")
    integer(c_int64_t), value :: id
    type(c_funptr), value :: context
    procedure(handler_procedure), pointer :: procedure
    call c_f_procpointer(context, procedure)
    call procedure(fatnode_call(id))
    run = FATNODE_OK
  end function

  integer(c_int) function run_collective(calls, count, servers, context) bind(c, name="fatnode_f_run_collective")
    integer(c_size_t), value :: count
    type(fatnode_call), intent(in) :: calls(count)
    integer(c_int), value :: servers
    type(c_funptr), value :: context
    procedure(collective_procedure), pointer :: procedure
    call c_f_procpointer(context, procedure)
    call procedure(calls, servers)
    run_collective = FATNODE_OK
  end function

  integer(c_int) function run_poll(more, context) bind(c, name="fatnode_f_run_poll")
    integer(c_int), intent(out) :: more
    type(c_funptr), value :: context
    procedure(poll_procedure), pointer :: procedure
    logical :: flag
    call c_f_procpointer(context, procedure)
    call procedure(flag)
    more = c_flag(flag)
    run_poll = FATNODE_OK
  end function

  integer(c_int) function run_finish(context) bind(c, name="fatnode_f_run_finish")
    type(c_funptr), value :: context
    procedure(finish_procedure), pointer :: procedure
    call c_f_procpointer(context, procedure)
    call procedure()
    run_finish = FATNODE_OK
  end function
end module
