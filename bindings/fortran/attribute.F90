! Attributes of files and variables.
module fatnode_attributes
  use, intrinsic :: iso_c_binding
  use fatnode_values
  implicit none
  private
  public :: fatnode_attribute, keep_attributes

  ! `fatnode_attribute(name, value)` makes one of text, a number, or a list of numbers.
  type :: fatnode_attribute
    private
    character(:), allocatable :: name
    integer :: element = 0, count = 0
    integer(c_int8_t), allocatable :: bytes(:)
  end type

  type, bind(c) :: c_attribute
    type(c_ptr) :: name, text
    integer(c_int) :: element
    type(c_ptr) :: numbers
    integer(c_size_t) :: count
  end type

  interface fatnode_attribute
    module procedure one_value, several_values
  end interface

contains

  function one_value(name, value) result(attribute)
    character(*), intent(in) :: name
    class(*), intent(in) :: value
    type(fatnode_attribute) :: attribute
    attribute%name = name
    attribute%element = element_of(value)
    attribute%count = 1
    allocate (attribute%bytes, source=bytes_of(value))
  end function

  function several_values(name, values) result(attribute)
    character(*), intent(in) :: name
    class(*), intent(in) :: values(:)
    type(fatnode_attribute) :: attribute
    integer :: k
    attribute%name = name
    attribute%count = size(values)
    allocate (attribute%bytes(0))
    do k = 1, size(values)
      attribute%element = element_of(values(k))
      attribute%bytes = [attribute%bytes, bytes_of(values(k))]
    end do
    if (attribute%element == 0) deallocate (attribute%bytes)
  end function

  ! The C interface's list of them, which lasts as long as `store`. It refuses any that lack a name or a value.
  subroutine keep_attributes(store, attributes, address, count)
    type(keeper), target, intent(inout) :: store
    type(fatnode_attribute), intent(in), optional :: attributes(:)
    type(c_ptr), intent(out) :: address
    integer(c_size_t), intent(out) :: count
    type(c_attribute), allocatable :: list(:)
    integer :: k
    count = 0
    if (present(attributes)) count = size(attributes)
    allocate (list(count))
    do k = 1, size(list)
      list(k) = c_attribute(c_null_ptr, c_null_ptr, attributes(k)%element, c_null_ptr, attributes(k)%count)
      if (allocated(attributes(k)%name)) list(k)%name = keep_text(store, attributes(k)%name)
      if (allocated(attributes(k)%bytes)) list(k)%text = keep(store, attributes(k)%bytes)
      list(k)%numbers = list(k)%text
    end do
    address = keep(store, transfer(list, [0_c_int8_t]))
  end subroutine
end module
