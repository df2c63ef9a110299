! Handles, constants and errors. The values are those of fatnode.h.
module fatnode_base
  use, intrinsic :: iso_c_binding
  implicit none

  integer, parameter :: FATNODE_OK = 0, FATNODE_ERROR_USAGE = 1, FATNODE_ERROR_HANDLER = 2, FATNODE_ERROR_SERVER = 3, &
                        FATNODE_ERROR_MEMORY = 4, FATNODE_ERROR_SETUP = 5, FATNODE_ERROR_SYSTEM = 6, &
                        FATNODE_ERROR_INTERNAL = 7
  integer, parameter :: FATNODE_COPY = 0, FATNODE_SHARE = 1, FATNODE_BORROW = 2, FATNODE_FILL = 3, FATNODE_UPDATE = 4
  integer, parameter :: FATNODE_HOME = -1, FATNODE_LEAST_BUSY = -2
  integer, parameter :: FATNODE_HDF5 = 0, FATNODE_NPY = 1
  integer, parameter :: FATNODE_REFUSE = 0, FATNODE_REPLACE = 1, FATNODE_RESUME = 2
  integer, parameter :: FATNODE_SUM = 1, FATNODE_MIN = 2, FATNODE_MAX = 3

  type, bind(c) :: fatnode_offload
    integer(c_int64_t) :: id = 0
  end type

  type, bind(c) :: fatnode_handler
    integer(c_int64_t) :: id = 0
  end type

  type, bind(c) :: fatnode_request
    integer(c_int64_t) :: id = 0
  end type

  type, bind(c) :: fatnode_call
    integer(c_int64_t) :: id = 0
  end type

  type, bind(c) :: fatnode_output
    integer(c_int64_t) :: id = 0
  end type

  ! By Fortran's rules this is the type of module mpi_f08, which therefore need not exist for this compiler.
  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type

  ! The shapes that many of the C functions have.
  abstract interface
    integer(c_int) function c_action(handle) bind(c)
      import
      integer(c_int64_t), value :: handle
    end function

    integer(c_int) function c_with_text(handle, text) bind(c)
      import
      integer(c_int64_t), value :: handle
      character(kind=c_char), intent(in) :: text(*)
    end function

    integer(c_int) function c_with_step(handle, step) bind(c)
      import
      integer(c_int64_t), value :: handle, step
    end function

    integer(c_int) function c_get_step(handle, step) bind(c)
      import
      integer(c_int64_t), value :: handle
      integer(c_int64_t), intent(inout) :: step
    end function

    integer(c_int) function c_question(handle, answer) bind(c)
      import
      integer(c_int64_t), value :: handle
      integer(c_int), intent(inout) :: answer
    end function
  end interface

  interface
    type(c_ptr) function c_last_error() bind(c, name="fatnode_last_error")
      import
    end function

    integer(c_int) function c_set_error(code, message) bind(c, name="fatnode_set_error")
      import
      integer(c_int), value :: code
      character(kind=c_char), intent(in) :: message(*)
    end function

    subroutine c_abort(message) bind(c, name="fatnode_abort")
      import
      character(kind=c_char), intent(in) :: message(*)
    end subroutine

    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function

    ! This rank in `comm`, and its size. That of MPI_COMM_NULL is 0.
    subroutine place_in(comm, rank, ranks) bind(c, name="fatnode_f_place")
      import
      integer(c_int), value :: comm
      integer(c_int), intent(out) :: rank, ranks
    end subroutine
  end interface

contains

  ! The message of this thread's last error.
  function fatnode_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_error(), letters, [strlen(c_last_error())])
    allocate (character(size(letters)) :: message)
    if (size(letters) > 0) message = transfer(letters, message)
  end function

  ! Gives the calls in flight up to five seconds to complete, prints `message`, and ends the job.
  subroutine fatnode_abort(message)
    character(*), intent(in) :: message
    call c_abort(c_text(message))
  end subroutine

  ! Without `ierror`, an error ends the job.
  subroutine report(status, ierror)
    integer, intent(in) :: status
    integer, intent(out), optional :: ierror
    if (present(ierror)) then
      ierror = status
    else if (status /= FATNODE_OK) then
      call fatnode_abort(fatnode_last_error())
    end if
  end subroutine

  logical function ask(question, handle, ierror)
    procedure(c_question) :: question
    integer(c_int64_t), intent(in) :: handle
    integer, intent(out), optional :: ierror
    integer(c_int) :: answer
    answer = 0
    call report(question(handle, answer), ierror)
    ask = answer /= 0
  end function

  integer function misuse(message)
    character(*), intent(in) :: message
    misuse = c_set_error(FATNODE_ERROR_USAGE, c_text(message))
  end function

  pure function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: c_text
    c_text = trim(text)//c_null_char
  end function

  ! 1 if `flag` is there and true, else 0.
  pure integer function c_flag(flag)
    logical, intent(in), optional :: flag
    c_flag = 0
    if (present(flag)) c_flag = merge(1, 0, flag)
  end function
end module
