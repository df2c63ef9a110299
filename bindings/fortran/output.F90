! Files that all clients write together. Steps are integers of any kind.
module fatnode_outputs
  use, intrinsic :: iso_c_binding
  use fatnode_base
  use fatnode_values
  use fatnode_attributes
  implicit none
  private
  public :: fatnode_output_open, fatnode_output_set_time, fatnode_output_end_step, fatnode_output_start_file
  public :: fatnode_output_durable, fatnode_output_wait, fatnode_output_flush, fatnode_output_close

  type, bind(c) :: c_options
    integer(c_int) :: format, existing
    integer(c_int64_t) :: resume_step
    integer(c_int) :: compression
    type(c_ptr) :: time_units, calendar, attributes
    integer(c_size_t) :: attribute_count
  end type

  procedure(c_action), bind(c, name="fatnode_output_end_step") :: c_end_step
  procedure(c_action), bind(c, name="fatnode_output_flush") :: c_flush
  procedure(c_action), bind(c, name="fatnode_output_close") :: c_close
  procedure(c_with_text), bind(c, name="fatnode_output_start_file") :: c_start_file
  procedure(c_with_step), bind(c, name="fatnode_output_wait") :: c_wait
  procedure(c_get_step), bind(c, name="fatnode_output_durable") :: c_durable

  interface
    integer(c_int) function c_open(offload, path, choices, output) bind(c, name="fatnode_output_open")
      import
      integer(c_int64_t), value :: offload
      character(kind=c_char), intent(in) :: path(*)
      type(c_options), intent(in) :: choices
      integer(c_int64_t), intent(inout) :: output
    end function

    integer(c_int) function c_set_time(output, step, time) bind(c, name="fatnode_output_set_time")
      import
      integer(c_int64_t), value :: output, step
      real(c_double), value :: time
    end function
  end interface

contains

  ! `resume_step` goes with `existing=FATNODE_RESUME`, which is the default if it is there.
  subroutine fatnode_output_open(offload, path, output, format, existing, resume_step, compression, time_units, &
                                 calendar, attributes, ierror)
    type(fatnode_offload), intent(in) :: offload
    character(*), intent(in) :: path
    type(fatnode_output), intent(out) :: output
    integer, intent(in), optional :: format, existing, compression
    class(*), intent(in), optional :: resume_step
    character(*), intent(in), optional :: time_units, calendar
    type(fatnode_attribute), intent(in), optional :: attributes(:)
    integer, intent(out), optional :: ierror
    type(keeper), target :: store
    type(c_options) :: choices
    choices = c_options(or_zero(format), FATNODE_REFUSE, -1, or_zero(compression), c_null_ptr, c_null_ptr, c_null_ptr, 0)
    if (present(resume_step)) choices%resume_step = integer_of(resume_step)
    if (present(resume_step)) choices%existing = FATNODE_RESUME
    if (present(existing)) choices%existing = existing
    choices%time_units = keep_text(store, time_units)
    choices%calendar = keep_text(store, calendar)
    call keep_attributes(store, attributes, choices%attributes, choices%attribute_count)
    call report(c_open(offload%id, c_text(path), choices, output%id), ierror)
  end subroutine

  subroutine fatnode_output_set_time(output, step, time, ierror)
    type(fatnode_output), intent(in) :: output
    class(*), intent(in) :: step
    real(c_double), intent(in) :: time
    integer, intent(out), optional :: ierror
    call report(c_set_time(output%id, integer_of(step), time), ierror)
  end subroutine

  subroutine fatnode_output_end_step(output, ierror)
    type(fatnode_output), intent(in) :: output
    integer, intent(out), optional :: ierror
    call report(c_end_step(output%id), ierror)
  end subroutine

  subroutine fatnode_output_start_file(output, path, ierror)
    type(fatnode_output), intent(in) :: output
    character(*), intent(in) :: path
    integer, intent(out), optional :: ierror
    call report(c_start_file(output%id, c_text(path)), ierror)
  end subroutine

  ! The last step that is known to be durable, or -1.
  subroutine fatnode_output_durable(output, step, ierror)
    type(fatnode_output), intent(in) :: output
    class(*), intent(inout) :: step
    integer, intent(out), optional :: ierror
    integer(c_int64_t) :: found
    found = -1
    call report(c_durable(output%id, found), ierror)
    call set_integer(step, found)
  end subroutine

  subroutine fatnode_output_wait(output, step, ierror)
    type(fatnode_output), intent(in) :: output
    class(*), intent(in) :: step
    integer, intent(out), optional :: ierror
    call report(c_wait(output%id, integer_of(step)), ierror)
  end subroutine

  subroutine fatnode_output_flush(output, ierror)
    type(fatnode_output), intent(in) :: output
    integer, intent(out), optional :: ierror
    call report(c_flush(output%id), ierror)
  end subroutine

  subroutine fatnode_output_close(output, ierror)
    type(fatnode_output), intent(in) :: output
    integer, intent(out), optional :: ierror
    call report(c_close(output%id), ierror)
  end subroutine
end module
