! Declaring variables, and writing them.
module fatnode_variables
  use, intrinsic :: iso_c_binding
  use fatnode_base
  use fatnode_values
  use fatnode_attributes
  use fatnode_layouts
  implicit none
  private
  public :: fatnode_variable, fatnode_declare, fatnode_write, fatnode_write_constant
  public :: fatnode_transform, fatnode_register_transform

  type, bind(c) :: fatnode_variable
    integer(c_int64_t) :: id = 0
  end type

  type, bind(c) :: fatnode_transform
    integer(c_int64_t) :: id = 0
  end type

  ! A variable named `options` would look like a statement to Intel's compiler.
  type, bind(c) :: c_options
    type(c_ptr) :: units = c_null_ptr, dimensions = c_null_ptr, attributes = c_null_ptr
    integer(c_size_t) :: attribute_count = 0
    type(c_ptr) :: fill = c_null_ptr
    integer(c_int) :: replicated, constant, list, single_precision, combine
    integer(c_int64_t) :: transform = 0
    type(c_ptr) :: arguments = c_null_ptr
    integer(c_size_t) :: arguments_size = 0
  end type

  abstract interface
    ! Gets one rank's arguments and what that rank wrote, and fills its part of the variable. See `c_f_pointer`.
    subroutine transform_procedure(arguments, input, input_bytes, output, output_bytes)
      import
      type(c_ptr), intent(in) :: arguments, input, output
      integer(c_size_t), intent(in) :: input_bytes, output_bytes
    end subroutine
  end interface

  interface
    ! `data` is this rank's part with its ghosts, and is copied unless `mode` says otherwise.
    subroutine fatnode_write(variable, step, data, mode, ierror) bind(c, name="fatnode_f_write")
      import
      type(fatnode_variable), intent(in) :: variable
      type(*), intent(in) :: step(..)
      type(*), asynchronous, target, intent(in) :: data(..)
      integer(c_int), intent(in), optional :: mode
      integer(c_int), intent(out), optional :: ierror
    end subroutine

    subroutine fatnode_write_constant(variable, data, ierror) bind(c, name="fatnode_f_write_constant")
      import
      type(fatnode_variable), intent(in) :: variable
      type(*), intent(in) :: data(..)
      integer(c_int), intent(out), optional :: ierror
    end subroutine

    integer(c_int) function c_declare(output, name, element, layout, choices, variable) bind(c, name="fatnode_declare")
      import
      integer(c_int64_t), value :: output
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: element
      type(c_ptr), value :: layout
      type(c_options), intent(in) :: choices
      integer(c_int64_t), intent(inout) :: variable
    end function

    integer(c_int) function c_register(offload, function, context, transform) bind(c, name="fatnode_register_transform")
      import
      integer(c_int64_t), value :: offload
      type(c_funptr), value :: function, context
      integer(c_int64_t), intent(inout) :: transform
    end function
  end interface

contains

  ! `mold` is any number of the variable's type and kind. Without a `layout` it is one number for each step.
  subroutine fatnode_declare(output, name, mold, variable, layout, units, dimensions, attributes, fill, replicated, &
                             constant, list, single_precision, combine, transform, arguments, ierror)
    type(fatnode_output), intent(in) :: output
    character(*), intent(in) :: name
    class(*), intent(in) :: mold
    type(fatnode_variable), intent(out) :: variable
    type(fatnode_layout), intent(in), optional :: layout
    character(*), intent(in), optional :: units, dimensions(:)
    type(fatnode_attribute), intent(in), optional :: attributes(:)
    class(*), intent(in), optional :: fill, arguments(:)
    logical, intent(in), optional :: replicated, constant, list, single_precision
    integer, intent(in), optional :: combine
    type(fatnode_transform), intent(in), optional :: transform
    integer, intent(out), optional :: ierror
    type(keeper), target :: store
    type(c_options) :: choices
    type(c_ptr) :: address
    type(c_ptr), allocatable :: names(:)
    integer(c_int8_t), allocatable :: bytes(:)
    integer :: status, axes, k
    choices = c_options(replicated=c_flag(replicated), constant=c_flag(constant), list=c_flag(list), &
                        single_precision=c_flag(single_precision), combine=or_zero(combine))
    status = convert(layout, store, address)
    choices%units = keep_text(store, units)
    call keep_attributes(store, attributes, choices%attributes, choices%attribute_count)
    if (present(dimensions)) then
      axes = c_flag(list)
      if (present(layout)) axes = axes + axes_of(layout)
      if (size(dimensions) /= axes) status = misuse("fatnode_declare: `dimensions` needs one name for each axis")
      allocate (names(size(dimensions)))
      do k = 1, size(names)
        names(k) = keep_text(store, dimensions(k))
      end do
      choices%dimensions = keep(store, transfer(names, [0_c_int8_t]))
    end if
    if (present(fill)) then
      if (element_of(fill) /= element_of(mold)) status = misuse("fatnode_declare: `fill` and `mold` differ in type or kind")
      choices%fill = keep(store, bytes_of(fill))
    end if
    if (present(transform)) choices%transform = merge(transform%id, -1_c_int64_t, transform%id /= 0)
    if (present(arguments)) then
      allocate (bytes(0))
      do k = 1, size(arguments)
        bytes = [bytes, bytes_of(arguments(k))]
      end do
      choices%arguments = keep(store, bytes)
      choices%arguments_size = size(bytes)
    end if
    if (status == FATNODE_OK) status = c_declare(output%id, c_text(name), element_of(mold), address, choices, variable%id)
    call report(status, ierror)
  end subroutine

  subroutine fatnode_register_transform(offload, procedure, transform, ierror)
    type(fatnode_offload), intent(in) :: offload
    procedure(transform_procedure) :: procedure
    type(fatnode_transform), intent(out) :: transform
    integer, intent(out), optional :: ierror
    call report(c_register(offload%id, c_funloc(run), c_funloc(procedure), transform%id), ierror)
  end subroutine

  integer(c_int) function run(arguments, input, input_bytes, output, output_bytes, context) &
    bind(c, name="fatnode_f_run_transform")
    type(c_ptr), value :: arguments, input, output
    integer(c_size_t), value :: input_bytes, output_bytes
    type(c_funptr), value :: context
    procedure(transform_procedure), pointer :: procedure
    call c_f_procpointer(context, procedure)
    call procedure(arguments, input, input_bytes, output, output_bytes)
    run = FATNODE_OK
  end function
end module
