! Numbers of any kind, and text, as the C interface takes them.
module fatnode_values
  use, intrinsic :: iso_c_binding
  use fatnode_base
  implicit none

  ! Keeps what C's structures point to, until the end of the subroutine that has it.
  type :: keeper
    integer :: count = 0
    type(kept), allocatable :: items(:)
  end type

  type :: kept
    integer(c_int8_t), allocatable :: bytes(:)
  end type

contains

  ! The C interface's code for the type of `mold`. It is 0 if that is not a number.
  integer function element_of(mold)
    class(*), intent(in) :: mold
    element_of = 0
    select type (mold)
    type is (integer(c_int8_t)); element_of = 1
    type is (integer(c_int16_t)); element_of = 2
    type is (integer(c_int32_t)); element_of = 3
    type is (integer(c_int64_t)); element_of = 4
    type is (real(c_float)); element_of = 9
    type is (real(c_double)); element_of = 10
    type is (complex(c_float_complex)); element_of = 11
    type is (complex(c_double_complex)); element_of = 12
    end select
  end function

  function bytes_of(value) result(bytes)
    class(*), intent(in) :: value
    integer(c_int8_t), allocatable :: bytes(:)
    integer(c_int8_t), parameter :: BYTE(1) = 0
    select type (value)
    type is (integer(c_int8_t)); bytes = transfer(value, BYTE)
    type is (integer(c_int16_t)); bytes = transfer(value, BYTE)
    type is (integer(c_int32_t)); bytes = transfer(value, BYTE)
    type is (integer(c_int64_t)); bytes = transfer(value, BYTE)
    type is (real(c_float)); bytes = transfer(value, BYTE)
    type is (real(c_double)); bytes = transfer(value, BYTE)
    type is (complex(c_float_complex)); bytes = transfer(value, BYTE)
    type is (complex(c_double_complex)); bytes = transfer(value, BYTE)
    type is (character(*)); bytes = transfer(c_text(value), BYTE)
    class default; call fatnode_abort("a value is neither a number nor text")
    end select
  end function

  ! A wrong type is a fault in the program's text, like one that the compiler finds, so it always ends the job.
  impure elemental integer(c_int64_t) function integer_of(value)
    class(*), intent(in) :: value
    integer_of = 0
    select type (value)
    type is (integer(c_int8_t)); integer_of = value
    type is (integer(c_int16_t)); integer_of = value
    type is (integer(c_int32_t)); integer_of = value
    type is (integer(c_int64_t)); integer_of = value
    class default; call fatnode_abort("steps, shapes and indices must be of type integer")
    end select
  end function

  function integers_of(values) result(integers)
    class(*), intent(in) :: values(:)
    integer(c_size_t) :: integers(size(values))
    integer :: k
    do k = 1, size(values)
      integers(k) = integer_of(values(k))
    end do
  end function

  subroutine set_integer(place, value)
    class(*), intent(inout) :: place
    integer(c_int64_t), intent(in) :: value
    select type (place)
    type is (integer(c_int32_t))
      if (value > huge(place)) call fatnode_abort("the step is too large for the kind of its variable")
      place = int(value, c_int32_t)
    type is (integer(c_int64_t)); place = value
    class default; call fatnode_abort("a step must be an integer of 32 or 64 bits")
    end select
  end subroutine

  ! The address of a copy of `bytes`.
  type(c_ptr) function keep(store, bytes)
    type(keeper), target, intent(inout) :: store
    integer(c_int8_t), intent(in) :: bytes(:)
    type(kept), allocatable :: more(:)
    integer :: k
    if (.not. allocated(store%items)) allocate (store%items(16))
    if (store%count == size(store%items)) then
      allocate (more(2*store%count))
      do k = 1, store%count
        call move_alloc(store%items(k)%bytes, more(k)%bytes)
      end do
      call move_alloc(more, store%items)
    end if
    store%count = store%count + 1
    ! Never empty, so that it has an address.
    store%items(store%count)%bytes = [bytes, 0_c_int8_t]
    keep = c_loc(store%items(store%count)%bytes)
  end function

  type(c_ptr) function keep_text(store, text)
    type(keeper), target, intent(inout) :: store
    character(*), intent(in), optional :: text
    keep_text = c_null_ptr
    if (present(text)) keep_text = keep(store, transfer(c_text(text), [0_c_int8_t]))
  end function

  type(c_ptr) function keep_sizes(store, sizes)
    type(keeper), target, intent(inout) :: store
    integer(c_size_t), allocatable, intent(in) :: sizes(:)
    keep_sizes = c_null_ptr
    if (allocated(sizes)) keep_sizes = keep(store, transfer(sizes, [0_c_int8_t]))
  end function

  pure integer function or_zero(value)
    integer, intent(in), optional :: value
    or_zero = 0
    if (present(value)) or_zero = value
  end function

  pure real(c_double) function seconds_or_zero(value)
    real(c_double), intent(in), optional :: value
    seconds_or_zero = 0
    if (present(value)) seconds_or_zero = value
  end function
end module
