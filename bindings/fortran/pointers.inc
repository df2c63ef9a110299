! The subroutines that set a pointer to ELEMENT. Their names end in SUFFIX.
interface fatnode_alloc
  subroutine JOIN(fatnode_f_alloc_)SUFFIX(offload, buffer, shape, lower, ierror) bind(c)
    import
    type(fatnode_offload), intent(in) :: offload
    ELEMENT, pointer, intent(inout) :: buffer(..)
    type(*), contiguous, intent(in) :: shape(:)
    type(*), contiguous, intent(in), optional :: lower(:)
    integer(c_int), intent(out), optional :: ierror
  end subroutine
end interface

interface fatnode_get_input
  subroutine JOIN(fatnode_f_input_)SUFFIX(call, index, array, ierror) bind(c)
    import
    type(fatnode_call), intent(in) :: call
    integer(c_int), value :: index
    ELEMENT, pointer, intent(inout) :: array(..)
    integer(c_int), intent(out), optional :: ierror
  end subroutine
end interface

interface fatnode_get_output
  subroutine JOIN(fatnode_f_output_)SUFFIX(call, index, array, ierror) bind(c)
    import
    type(fatnode_call), intent(in) :: call
    integer(c_int), value :: index
    ELEMENT, pointer, intent(inout) :: array(..)
    integer(c_int), intent(out), optional :: ierror
  end subroutine
end interface
#undef ELEMENT
#undef SUFFIX
