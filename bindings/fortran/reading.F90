! Reading stored arrays into any decomposition.
module fatnode_reading
  use, intrinsic :: iso_c_binding
  use fatnode_base
  use fatnode_values
  use fatnode_layouts
  implicit none
  private
  public :: fatnode_source, fatnode_prefetched, fatnode_inspect, fatnode_prefetch, fatnode_arrived, fatnode_read

  type :: fatnode_source
    private
    character(:), allocatable :: path, name
    integer :: format = 0, slice = 0
    integer(c_int64_t) :: index = 0
  end type

  type, bind(c) :: fatnode_prefetched
    integer(c_int64_t) :: id = 0
  end type

  type, bind(c) :: c_source
    type(c_ptr) :: path, name
    integer(c_int) :: format, slice
    integer(c_int64_t) :: index
  end type

  type, bind(c) :: c_found
    integer(c_int) :: element = 0
    integer(c_size_t) :: axes = 0, shape(15) = 0
  end type

  interface fatnode_source
    module procedure new_source
  end interface

  procedure(c_question), bind(c, name="fatnode_arrived") :: c_arrived

  interface
    subroutine fatnode_read(prefetched, data, ierror) bind(c, name="fatnode_f_read")
      import
      type(fatnode_prefetched), intent(in) :: prefetched
      type(*), intent(inout) :: data(..)
      integer(c_int), intent(out), optional :: ierror
    end subroutine

    integer(c_int) function c_inspect(offload, source, fortran_order, found) bind(c, name="fatnode_inspect")
      import
      integer(c_int64_t), value :: offload
      type(c_source), intent(in) :: source
      integer(c_int), value :: fortran_order
      type(c_found), intent(inout) :: found
    end function

    integer(c_int) function c_prefetch(offload, source, element, layout, prefetched) bind(c, name="fatnode_prefetch")
      import
      integer(c_int64_t), value :: offload
      type(c_source), intent(in) :: source
      integer(c_int), value :: element
      type(c_ptr), value :: layout
      integer(c_int64_t), intent(inout) :: prefetched
    end function
  end interface

contains

  ! Without a `name`, `path` is a NumPy file. `step` is a step's number, and `record` a position in time, from 1.
  function new_source(path, name, step, record, format) result(source)
    character(*), intent(in) :: path
    character(*), intent(in), optional :: name
    class(*), intent(in), optional :: step, record
    integer, intent(in), optional :: format
    type(fatnode_source) :: source
    source%path = path
    source%format = merge(FATNODE_HDF5, FATNODE_NPY, present(name))
    if (present(name)) source%name = name
    if (present(format)) source%format = format
    source%slice = merge(1, 0, present(step)) + merge(2, 0, present(record))
    if (present(step)) source%index = integer_of(step)
    if (present(record)) source%index = integer_of(record) - 1
  end function

  type(c_source) function converted(source, store)
    type(fatnode_source), intent(in) :: source
    type(keeper), target, intent(inout) :: store
    converted = c_source(c_null_ptr, c_null_ptr, source%format, source%slice, source%index)
    if (allocated(source%path)) converted%path = keep_text(store, source%path)
    if (allocated(source%name)) converted%name = keep_text(store, source%name)
  end function

  ! `matches` tells whether the elements have the type and kind of `mold`.
  subroutine fatnode_inspect(offload, source, shape, mold, matches, ierror)
    type(fatnode_offload), intent(in) :: offload
    type(fatnode_source), intent(in) :: source
    integer(c_int64_t), allocatable, intent(out) :: shape(:)
    class(*), intent(in), optional :: mold
    logical, intent(out), optional :: matches
    integer, intent(out), optional :: ierror
    type(keeper), target :: store
    type(c_found) :: found
    call report(c_inspect(offload%id, converted(source, store), 1, found), ierror)
    shape = found%shape(:found%axes)
    if (present(matches)) matches = .false.
    if (present(matches) .and. present(mold)) matches = found%element == element_of(mold)
  end subroutine

  subroutine fatnode_prefetch(offload, source, mold, layout, prefetched, ierror)
    type(fatnode_offload), intent(in) :: offload
    type(fatnode_source), intent(in) :: source
    class(*), intent(in) :: mold
    type(fatnode_layout), intent(in) :: layout
    type(fatnode_prefetched), intent(out) :: prefetched
    integer, intent(out), optional :: ierror
    type(keeper), target :: store
    type(c_ptr) :: address
    integer :: status
    status = convert(layout, store, address)
    if (status == FATNODE_OK) status = c_prefetch(offload%id, converted(source, store), element_of(mold), address, prefetched%id)
    call report(status, ierror)
  end subroutine

  logical function fatnode_arrived(prefetched, ierror)
    type(fatnode_prefetched), intent(in) :: prefetched
    integer, intent(out), optional :: ierror
    fatnode_arrived = ask(c_arrived, prefetched%id, ierror)
  end function
end module
