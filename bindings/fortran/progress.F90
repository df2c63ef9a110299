! The progress engine, and the measurement of what it gains.
module fatnode_progress_engine
  use, intrinsic :: iso_c_binding
  use fatnode_base
  implicit none
  private
  public :: fatnode_progress, fatnode_progress_start, fatnode_progress_begin, fatnode_progress_end
  public :: fatnode_progress_stats, fatnode_progress_stop, fatnode_overlap, fatnode_measure_overlap

  type, bind(c) :: fatnode_progress
    integer(c_int64_t) :: id = 0
  end type

  type, bind(c) :: fatnode_overlap
    real(c_double) :: compute_s, network_s, off_percent, fatnode_percent
  end type

  interface fatnode_measure_overlap
    module procedure measure, measure_f08
  end interface

  abstract interface
    subroutine action()
    end subroutine
  end interface

  procedure(c_action), bind(c, name="fatnode_progress_begin") :: c_begin
  procedure(c_action), bind(c, name="fatnode_progress_end") :: c_end
  procedure(c_action), bind(c, name="fatnode_progress_stop") :: c_stop

  interface
    integer(c_int) function c_start(progress) bind(c, name="fatnode_progress_start")
      import
      integer(c_int64_t), intent(inout) :: progress
    end function

    integer(c_int) function c_stats(progress, polls, cpu_s) bind(c, name="fatnode_progress_stats")
      import
      integer(c_int64_t), value :: progress
      integer(c_int64_t), intent(out), optional :: polls
      real(c_double), intent(out), optional :: cpu_s
    end function

    integer(c_int) function c_measure(comm, repeats, start, compute, wait, context, overlap) &
      bind(c, name="fatnode_f_measure_overlap")
      import
      integer(c_int), value :: comm
      integer(c_size_t), value :: repeats
      type(c_funptr), value :: start, compute, wait
      type(c_funptr), intent(in) :: context(3)
      type(fatnode_overlap), intent(out) :: overlap
    end function
  end interface

contains

  subroutine fatnode_progress_start(progress, ierror)
    type(fatnode_progress), intent(out) :: progress
    integer, intent(out), optional :: ierror
    call report(c_start(progress%id), ierror)
  end subroutine

  subroutine fatnode_progress_begin(progress, ierror)
    type(fatnode_progress), intent(in) :: progress
    integer, intent(out), optional :: ierror
    call report(c_begin(progress%id), ierror)
  end subroutine

  subroutine fatnode_progress_end(progress, ierror)
    type(fatnode_progress), intent(in) :: progress
    integer, intent(out), optional :: ierror
    call report(c_end(progress%id), ierror)
  end subroutine

  subroutine fatnode_progress_stats(progress, polls, cpu_s, ierror)
    type(fatnode_progress), intent(in) :: progress
    integer(c_int64_t), intent(out), optional :: polls
    real(c_double), intent(out), optional :: cpu_s
    integer, intent(out), optional :: ierror
    call report(c_stats(progress%id, polls, cpu_s), ierror)
  end subroutine

  subroutine fatnode_progress_stop(progress, ierror)
    type(fatnode_progress), intent(in) :: progress
    integer, intent(out), optional :: ierror
    call report(c_stop(progress%id), ierror)
  end subroutine

  subroutine measure(comm, repeats, start, compute, wait, overlap, ierror)
    integer, intent(in) :: comm, repeats
    procedure(action) :: start, compute, wait
    type(fatnode_overlap), intent(out) :: overlap
    integer, intent(out), optional :: ierror
    type(c_funptr) :: actions(3)
    actions(1) = c_funloc(start)
    actions(2) = c_funloc(compute)
    actions(3) = c_funloc(wait)
    call report(c_measure(comm, int(max(repeats, 1), c_size_t), c_funloc(run_start), c_funloc(run_compute), &
                          c_funloc(run_wait), actions, overlap), ierror)
  end subroutine

  subroutine measure_f08(comm, repeats, start, compute, wait, overlap, ierror)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(in) :: repeats
    procedure(action) :: start, compute, wait
    type(fatnode_overlap), intent(out) :: overlap
    integer, intent(out), optional :: ierror
    call measure(comm%MPI_VAL, repeats, start, compute, wait, overlap, ierror)
  end subroutine

  subroutine run(address)
    type(c_funptr), intent(in) :: address
    procedure(action), pointer :: procedure
    call c_f_procpointer(address, procedure)
    call procedure()
  end subroutine

  subroutine run_start(actions) bind(c, name="fatnode_f_run_start")
    type(c_funptr), intent(in) :: actions(3)
    call run(actions(1))
  end subroutine

  subroutine run_compute(actions) bind(c, name="fatnode_f_run_compute")
    type(c_funptr), intent(in) :: actions(3)
    call run(actions(2))
  end subroutine

  subroutine run_wait(actions) bind(c, name="fatnode_f_run_wait")
    type(c_funptr), intent(in) :: actions(3)
    call run(actions(3))
  end subroutine
end module
