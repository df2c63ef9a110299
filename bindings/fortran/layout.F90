! Which part of a global array one rank holds. Axes are in Fortran's order, and indices count from 1.
module fatnode_layouts
  use, intrinsic :: iso_c_binding
  use fatnode_base
  use fatnode_values
  implicit none
  private
  public :: fatnode_layout, convert, axes_of

  type :: fatnode_layout
    private
    integer(c_size_t), allocatable :: shape(:), start(:), count(:), ghosts(:), ghosts_after(:), indices(:)
    integer :: axis = 1
  end type

  type, bind(c) :: c_layout
    integer(c_size_t) :: axes
    type(c_ptr) :: shape, start, count, ghosts, ghosts_after
    integer(c_size_t) :: blocks
    type(c_ptr) :: indices
    integer(c_size_t) :: index_count, index_axis
    integer(c_int) :: fortran_order
  end type

  interface fatnode_layout
    module procedure new_layout
  end interface

contains

  ! The lists are integers of any kind. Several blocks follow each other in `start` and `count`.
  ! `indices` run along `axis`, and 0 among them is a ghost. With neither `count` nor `indices`, the rank holds nothing.
  function new_layout(shape, start, count, ghosts, ghosts_after, indices, axis) result(layout)
    class(*), intent(in) :: shape(:)
    class(*), intent(in), optional :: start(:), count(:), ghosts(:), ghosts_after(:), indices(:)
    integer, intent(in), optional :: axis
    type(fatnode_layout) :: layout
    allocate (layout%shape, source=integers_of(shape))
    if (present(start)) layout%start = integers_of(start) - 1
    if (present(count)) layout%count = max(integers_of(count), 0_c_size_t)
    if (present(ghosts)) layout%ghosts = integers_of(ghosts)
    if (present(ghosts_after)) layout%ghosts_after = integers_of(ghosts_after)
    if (present(indices)) layout%indices = integers_of(indices) - 1
    if (present(axis)) layout%axis = axis
  end function

  integer function axes_of(layout)
    type(fatnode_layout), intent(in) :: layout
    axes_of = length(layout%shape, 0)
  end function

  integer function length(list, otherwise)
    integer(c_size_t), allocatable, intent(in) :: list(:)
    integer, intent(in) :: otherwise
    length = otherwise
    if (allocated(list)) length = size(list)
  end function

  ! Sets `address` to the C interface's layout, which lasts as long as `store`, or to null. Returns a status.
  integer function convert(layout, store, address) result(status)
    type(fatnode_layout), intent(in), optional :: layout
    type(keeper), target, intent(inout) :: store
    type(c_ptr), intent(out) :: address
    type(c_layout) :: c
    integer :: axes, blocks
    status = FATNODE_OK
    address = c_null_ptr
    if (.not. present(layout)) return
    axes = axes_of(layout)
    blocks = length(layout%count, axes)/max(axes, 1)
    if (.not. allocated(layout%shape)) then
      status = misuse("the layout has not been set")
    else if (any([length(layout%ghosts, axes), length(layout%ghosts_after, axes)] /= axes) .or. &
             any([length(layout%start, blocks*axes), length(layout%count, axes)] /= blocks*axes)) then
      status = misuse("a layout needs one value for each axis in `ghosts`, and in `start` and `count` for each block")
    end if
    c = c_layout(axes, c_null_ptr, c_null_ptr, c_null_ptr, c_null_ptr, c_null_ptr, blocks, c_null_ptr, &
                 length(layout%indices, 0), layout%axis - 1, 1)
    c%shape = keep_sizes(store, layout%shape)
    if (blocks > 0) c%start = keep_sizes(store, layout%start)
    if (blocks > 0) c%count = keep_sizes(store, layout%count)
    c%ghosts = keep_sizes(store, layout%ghosts)
    c%ghosts_after = keep_sizes(store, layout%ghosts_after)
    c%indices = keep_sizes(store, layout%indices)
    address = keep(store, transfer(c, [0_c_int8_t]))
  end function
end module
