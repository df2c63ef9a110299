! The engine's subroutines that take arrays of any type and rank. engine.c has their bodies.
module fatnode_arrays
  use, intrinsic :: iso_c_binding
  use fatnode_base
  implicit none
  private
  public :: fatnode_segment, fatnode_start, fatnode_wait, fatnode_arguments, fatnode_reply
  public :: fatnode_alloc, fatnode_free, fatnode_get_input, fatnode_get_output

  ! One piece of bulk data. `fatnode_segment(array, mode)` makes one.
  type, bind(c) :: fatnode_segment
    private
    integer(c_int) :: mode = -1
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: element = 0, rank = 0
    integer(c_size_t) :: element_size = 0, extent(15) = 0, stride(15) = 0
  end type

  interface fatnode_segment
    ! The intent keeps out expressions, whose values would be gone before the call starts.
    type(fatnode_segment) function fatnode_f_segment(data, mode) bind(c)
      import
      type(*), target, intent(inout) :: data(..)
      integer(c_int), value :: mode
    end function
  end interface

  interface fatnode_get_input
    module procedure input_address
  end interface

  interface fatnode_get_output
    module procedure output_address
  end interface

#define JOIN(name) name
#define ELEMENT integer(c_int8_t)
#define SUFFIX i8
#include "pointers.inc"
#define ELEMENT integer(c_int16_t)
#define SUFFIX i16
#include "pointers.inc"
#define ELEMENT integer(c_int32_t)
#define SUFFIX i32
#include "pointers.inc"
#define ELEMENT integer(c_int64_t)
#define SUFFIX i64
#include "pointers.inc"
#define ELEMENT real(c_float)
#define SUFFIX r32
#include "pointers.inc"
#define ELEMENT real(c_double)
#define SUFFIX r64
#include "pointers.inc"
#define ELEMENT complex(c_float_complex)
#define SUFFIX c32
#include "pointers.inc"
#define ELEMENT complex(c_double_complex)
#define SUFFIX c64
#include "pointers.inc"

  interface
    ! `data` is the first segment, and is copied unless `mode` says otherwise. `segments` are any further ones.
    subroutine fatnode_start(handler, arguments, data, request, mode, segments, ierror) bind(c, name="fatnode_f_start")
      import
      type(fatnode_handler), intent(in) :: handler
      type(*), contiguous, intent(in), optional :: arguments(..)
      type(*), asynchronous, target, optional :: data(..)
      type(fatnode_request), intent(out), optional :: request
      integer(c_int), intent(in), optional :: mode
      type(fatnode_segment), contiguous, intent(in), optional :: segments(:)
      integer(c_int), intent(out), optional :: ierror
    end subroutine

    ! The reply must fill `reply` exactly, unless `bytes` is there to get its size.
    subroutine fatnode_wait(request, reply, bytes, ierror) bind(c, name="fatnode_f_wait")
      import
      type(fatnode_request), intent(inout) :: request
      type(*), contiguous, intent(inout), optional :: reply(..)
      integer(c_size_t), intent(out), optional :: bytes
      integer(c_int), intent(out), optional :: ierror
    end subroutine

    subroutine fatnode_arguments(call, arguments, ierror) bind(c, name="fatnode_f_arguments")
      import
      type(fatnode_call), intent(in) :: call
      type(*), contiguous, intent(inout) :: arguments(..)
      integer(c_int), intent(out), optional :: ierror
    end subroutine

    subroutine fatnode_reply(call, reply, ierror) bind(c, name="fatnode_f_reply")
      import
      type(fatnode_call), intent(in) :: call
      type(*), contiguous, intent(in) :: reply(..)
      integer(c_int), intent(out), optional :: ierror
    end subroutine

    ! The pointer is undefined afterwards.
    subroutine fatnode_free(buffer, ierror) bind(c, name="fatnode_f_free")
      import
      type(*), target :: buffer(..)
      integer(c_int), intent(out), optional :: ierror
    end subroutine

    integer(c_int) function fatnode_f_address(call, is_output, index, address, bytes) bind(c)
      import
      integer(c_int64_t), value :: call
      integer(c_int), value :: is_output, index
      type(c_ptr), intent(out) :: address
      integer(c_size_t), intent(out) :: bytes
    end function
  end interface

contains

  ! For logicals, characters and derived types: an address for `c_f_pointer`.
  subroutine input_address(call, index, address, bytes, ierror)
    type(fatnode_call), intent(in) :: call
    integer, intent(in) :: index
    type(c_ptr), intent(out) :: address
    integer(c_size_t), intent(out) :: bytes
    integer, intent(out), optional :: ierror
    call report(fatnode_f_address(call%id, 0, index, address, bytes), ierror)
  end subroutine

  subroutine output_address(call, index, address, bytes, ierror)
    type(fatnode_call), intent(in) :: call
    integer, intent(in) :: index
    type(c_ptr), intent(out) :: address
    integer(c_size_t), intent(out) :: bytes
    integer, intent(out), optional :: ierror
    call report(fatnode_f_address(call%id, 1, index, address, bytes), ierror)
  end subroutine
end module
