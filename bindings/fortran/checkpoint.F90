! Checkpoints. Steps are integers of any kind.
module fatnode_checkpointing
  use, intrinsic :: iso_c_binding
  use fatnode_base
  use fatnode_values
  use fatnode_layouts
  implicit none
  private
  public :: fatnode_checkpoints, fatnode_checkpoints_open, fatnode_checkpoints_wait, fatnode_checkpoints_flush
  public :: fatnode_checkpoints_close, fatnode_protect, fatnode_protect_file, fatnode_unprotect, fatnode_saved
  public :: fatnode_restore, fatnode_save, fatnode_save_region, fatnode_reclaim, fatnode_due, fatnode_should_stop
  public :: fatnode_was_used

  type, bind(c) :: fatnode_checkpoints
    integer(c_int64_t) :: id = 0
  end type

  type, bind(c) :: c_options
    type(c_ptr) :: local_dir, failure_domain, redundancy, restore_from
    integer(c_int) :: global_every, keep_every, differential, compress
    real(c_double) :: interval_s, mtbf_s, time_limit_s
  end type

  procedure(c_action), bind(c, name="fatnode_checkpoints_wait") :: c_wait
  procedure(c_action), bind(c, name="fatnode_checkpoints_flush") :: c_flush
  procedure(c_action), bind(c, name="fatnode_checkpoints_close") :: c_close
  procedure(c_with_text), bind(c, name="fatnode_unprotect") :: c_unprotect
  procedure(c_with_step), bind(c, name="fatnode_save") :: c_save
  procedure(c_get_step), bind(c, name="fatnode_restore") :: c_restore
  procedure(c_question), bind(c, name="fatnode_due") :: c_due
  procedure(c_question), bind(c, name="fatnode_should_stop") :: c_should_stop
  procedure(c_question), bind(c, name="fatnode_was_used") :: c_was_used

  interface
    integer(c_int) function c_open(offload, directory, choices, checkpoints) bind(c, name="fatnode_checkpoints_open")
      import
      integer(c_int64_t), value :: offload
      character(kind=c_char), intent(in) :: directory(*)
      type(c_options), intent(in) :: choices
      integer(c_int64_t), intent(inout) :: checkpoints
    end function

    integer(c_int) function c_protect(checkpoints, name, data, element, mode, layout, replicated) &
      bind(c, name="fatnode_f_protect")
      import
      integer(c_int64_t), value :: checkpoints
      character(kind=c_char), intent(in) :: name(*)
      type(*), target, intent(in) :: data(..)
      integer(c_int), value :: element
      integer(c_int), intent(in), optional :: mode
      type(c_ptr), value :: layout
      integer(c_int), value :: replicated
    end function

    integer(c_int) function c_protect_file(checkpoints, name, path, replicated) bind(c, name="fatnode_protect_file")
      import
      integer(c_int64_t), value :: checkpoints
      character(kind=c_char), intent(in) :: name(*), path(*)
      integer(c_int), value :: replicated
    end function

    integer(c_int) function c_saved(checkpoints, name, step, bytes) bind(c, name="fatnode_saved")
      import
      integer(c_int64_t), value :: checkpoints
      type(c_ptr), value :: name
      integer(c_int64_t), intent(inout) :: step
      integer(c_size_t), intent(out), optional :: bytes
    end function

    integer(c_int) function c_save_region(checkpoints, step, name) bind(c, name="fatnode_save_region")
      import
      integer(c_int64_t), value :: checkpoints, step
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_reclaim(checkpoints, name) bind(c, name="fatnode_reclaim")
      import
      integer(c_int64_t), value :: checkpoints
      type(c_ptr), value :: name
    end function
  end interface

contains

  subroutine fatnode_checkpoints_open(offload, directory, checkpoints, local_dir, failure_domain, redundancy, &
                                      restore_from, global_every, keep_every, differential, compress, interval_s, &
                                      mtbf_s, time_limit_s, ierror)
    type(fatnode_offload), intent(in) :: offload
    character(*), intent(in) :: directory
    type(fatnode_checkpoints), intent(out) :: checkpoints
    character(*), intent(in), optional :: local_dir, failure_domain, redundancy, restore_from
    integer, intent(in), optional :: global_every, keep_every, differential
    logical, intent(in), optional :: compress
    real(c_double), intent(in), optional :: interval_s, mtbf_s, time_limit_s
    integer, intent(out), optional :: ierror
    type(keeper), target :: store
    type(c_options) :: choices
    choices = c_options(c_null_ptr, c_null_ptr, c_null_ptr, c_null_ptr, or_zero(global_every), or_zero(keep_every), &
                        or_zero(differential), c_flag(compress), seconds_or_zero(interval_s), seconds_or_zero(mtbf_s), &
                        seconds_or_zero(time_limit_s))
    choices%local_dir = keep_text(store, local_dir)
    choices%failure_domain = keep_text(store, failure_domain)
    choices%redundancy = keep_text(store, redundancy)
    choices%restore_from = keep_text(store, restore_from)
    call report(c_open(offload%id, c_text(directory), choices, checkpoints%id), ierror)
  end subroutine

  ! `data` is a target of any type and rank, or a section of one. Protect it again when it is allocated anew.
  subroutine fatnode_protect(checkpoints, name, data, layout, replicated, mode, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    character(*), intent(in) :: name
#ifdef __INTEL_COMPILER
    class(*), target, intent(inout) :: data(..)
#else
    type(*), target, intent(inout) :: data(..)
#endif
    type(fatnode_layout), intent(in), optional :: layout
    logical, intent(in), optional :: replicated
    integer, intent(in), optional :: mode
    integer, intent(out), optional :: ierror
    type(keeper), target :: store
    type(c_ptr) :: address
    integer :: status, element
    element = 0
#ifdef __INTEL_COMPILER
    ! This compiler leaves the type out of a descriptor that is passed on. No element is read here.
    select rank (data)
    rank (0); element = element_of(data)
    rank (1); element = element_of(data(1))
    rank (2); element = element_of(data(1, 1))
    rank (3); element = element_of(data(1, 1, 1))
    rank (4); element = element_of(data(1, 1, 1, 1))
    rank (5); element = element_of(data(1, 1, 1, 1, 1))
    rank (6); element = element_of(data(1, 1, 1, 1, 1, 1))
    rank (7); element = element_of(data(1, 1, 1, 1, 1, 1, 1))
    end select
#endif
    status = convert(layout, store, address)
    if (present(layout) .and. c_flag(replicated) == 1) status = misuse("fatnode_protect: a replicated region has no layout")
    if (status == FATNODE_OK) status = c_protect(checkpoints%id, c_text(name), data, element, mode, address, c_flag(replicated))
    call report(status, ierror)
  end subroutine

  subroutine fatnode_protect_file(checkpoints, name, path, replicated, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    character(*), intent(in) :: name, path
    logical, intent(in), optional :: replicated
    integer, intent(out), optional :: ierror
    call report(c_protect_file(checkpoints%id, c_text(name), c_text(path), c_flag(replicated)), ierror)
  end subroutine

  subroutine fatnode_unprotect(checkpoints, name, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    character(*), intent(in) :: name
    integer, intent(out), optional :: ierror
    call report(c_unprotect(checkpoints%id, c_text(name)), ierror)
  end subroutine

  ! The step that `fatnode_restore` would bring, or -1, and the size of its region `name`.
  subroutine fatnode_saved(checkpoints, step, name, bytes, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    class(*), intent(inout), optional :: step
    character(*), intent(in), optional :: name
    integer(c_size_t), intent(out), optional :: bytes
    integer, intent(out), optional :: ierror
    type(keeper), target :: store
    integer(c_int64_t) :: found
    found = -1
    call report(c_saved(checkpoints%id, keep_text(store, name), found, bytes), ierror)
    if (present(step)) call set_integer(step, found)
  end subroutine

  ! `step` is -1 if there has never been a checkpoint.
  subroutine fatnode_restore(checkpoints, step, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    class(*), intent(inout) :: step
    integer, intent(out), optional :: ierror
    integer(c_int64_t) :: found
    found = -1
    call report(c_restore(checkpoints%id, found), ierror)
    call set_integer(step, found)
  end subroutine

  subroutine fatnode_save(checkpoints, step, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    class(*), intent(in) :: step
    integer, intent(out), optional :: ierror
    call report(c_save(checkpoints%id, integer_of(step)), ierror)
  end subroutine

  subroutine fatnode_save_region(checkpoints, step, name, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    class(*), intent(in) :: step
    character(*), intent(in) :: name
    integer, intent(out), optional :: ierror
    call report(c_save_region(checkpoints%id, integer_of(step), c_text(name)), ierror)
  end subroutine

  subroutine fatnode_reclaim(checkpoints, name, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: ierror
    type(keeper), target :: store
    call report(c_reclaim(checkpoints%id, keep_text(store, name)), ierror)
  end subroutine

  logical function fatnode_due(checkpoints, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    integer, intent(out), optional :: ierror
    fatnode_due = ask(c_due, checkpoints%id, ierror)
  end function

  logical function fatnode_should_stop(checkpoints, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    integer, intent(out), optional :: ierror
    fatnode_should_stop = ask(c_should_stop, checkpoints%id, ierror)
  end function

  logical function fatnode_was_used(checkpoints, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    integer, intent(out), optional :: ierror
    fatnode_was_used = ask(c_was_used, checkpoints%id, ierror)
  end function

  subroutine fatnode_checkpoints_wait(checkpoints, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    integer, intent(out), optional :: ierror
    call report(c_wait(checkpoints%id), ierror)
  end subroutine

  subroutine fatnode_checkpoints_flush(checkpoints, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    integer, intent(out), optional :: ierror
    call report(c_flush(checkpoints%id), ierror)
  end subroutine

  subroutine fatnode_checkpoints_close(checkpoints, ierror)
    type(fatnode_checkpoints), intent(in) :: checkpoints
    integer, intent(out), optional :: ierror
    call report(c_close(checkpoints%id), ierror)
  end subroutine
end module
