! The data of module `os`: chains of pointers, and their way to a server and back.
module fatnode_os_data
  use, intrinsic :: iso_c_binding
  use fatnode
  implicit none
  private
  public :: os_data, describe, receive, bring_home, duplicate, discard

  type :: os_data
    integer, pointer :: i(:) => null()
    real, pointer :: r(:) => null()
    double precision, pointer :: d(:) => null()
    character(:), pointer :: c => null()
    type(os_data), pointer :: p => null()
  end type

  integer, parameter :: MAX_LINKS = 65536

contains

  ! `used` has four flags for each link of the chain, and `segments` an entry for each that is 1.
  subroutine describe(data, mode, used, segments)
    type(os_data), target, intent(inout) :: data
    integer, intent(in) :: mode
    integer, allocatable, intent(out) :: used(:)
    type(fatnode_segment), allocatable, intent(out) :: segments(:)
    type(os_data), pointer :: link
    integer :: k, n
    allocate (used(4*length(data)))
    link => data
    do k = 1, size(used), 4
      used(k:k + 3) = merge(1, 0, [associated(link%i), associated(link%r), associated(link%d), associated(link%c)])
      link => link%p
    end do
    allocate (segments(sum(used)))
    link => data
    n = 0
    do while (associated(link))
      if (associated(link%i)) call add(fatnode_segment(link%i, mode))
      if (associated(link%r)) call add(fatnode_segment(link%r, mode))
      if (associated(link%d)) call add(fatnode_segment(link%d, mode))
      if (associated(link%c)) call add_text(link%c)
      link => link%p
    end do
  contains
    subroutine add(segment)
      type(fatnode_segment), intent(in) :: segment
      n = n + 1
      segments(n) = segment
    end subroutine

    subroutine add_text(text)
      character(*), target, intent(in) :: text
      integer(c_int8_t), target, save :: none(0)
      integer(c_int8_t), pointer :: bytes(:)
      bytes => none
      if (len(text) > 0) call c_f_pointer(c_loc(text(1:1)), bytes, [len(text, c_size_t)])
      call add(fatnode_segment(bytes, mode))
    end subroutine
  end subroutine

  integer function length(data)
    type(os_data), intent(in) :: data
    type(os_data), pointer :: link
    link => data%p
    do length = 1, MAX_LINKS
      if (.not. associated(link)) return
      link => link%p
    end do
    call fatnode_abort("os_func_start: the chain of os_data is a circle, or has more than 65536 links")
  end function

  ! Makes a chain of `links`, and points it at the call's inputs or outputs.
  subroutine receive(call, used, as_outputs, links)
    type(fatnode_call), intent(in) :: call
    integer, intent(in) :: used(:)
    logical, intent(in) :: as_outputs
    type(os_data), target, intent(inout) :: links(:)
    type(c_ptr) :: address
    integer(c_size_t) :: bytes
    integer :: k, n, part
    n = 0
    do k = 1, size(links)
      if (k < size(links)) links(k)%p => links(k + 1)
      do part = 1, 4
        if (used(4*(k - 1) + part) == 0) cycle
        n = n + 1
        if (as_outputs) call fatnode_get_output(call, n, address, bytes)
        if (.not. as_outputs) call fatnode_get_input(call, n, address, bytes)
        if (part == 1) call c_f_pointer(address, links(k)%i, [8*bytes/storage_size(0)])
        if (part == 2) call c_f_pointer(address, links(k)%r, [8*bytes/storage_size(0.0)])
        if (part == 3) call c_f_pointer(address, links(k)%d, [8*bytes/storage_size(0d0)])
        if (part == 4) call point_at_text(address, bytes, links(k))
      end do
    end do
  end subroutine

  subroutine point_at_text(address, bytes, link)
    type(c_ptr), intent(in) :: address
    integer(c_size_t), intent(in) :: bytes
    type(os_data), intent(inout) :: link
    character(bytes), pointer :: text
    call c_f_pointer(address, text)
    link%c => text
  end subroutine

  ! A server's callback may point at its own data instead of writing to the client's. This copies that to `home`.
  subroutine bring_home(data, home)
    type(os_data), target, intent(in) :: data, home
    type(os_data), pointer :: from, to
    from => data
    to => home
    do while (associated(from) .and. associated(to))
      if (associated(from%i) .and. associated(to%i) .and. .not. associated(from%i, to%i)) then
        if (fits("i", size(from%i), size(to%i))) to%i = from%i
      end if
      if (associated(from%r) .and. associated(to%r) .and. .not. associated(from%r, to%r)) then
        if (fits("r", size(from%r), size(to%r))) to%r = from%r
      end if
      if (associated(from%d) .and. associated(to%d) .and. .not. associated(from%d, to%d)) then
        if (fits("d", size(from%d), size(to%d))) to%d = from%d
      end if
      if (associated(from%c) .and. associated(to%c) .and. .not. associated(from%c, to%c)) then
        if (fits("c", len(from%c), len(to%c))) to%c = from%c
      end if
      from => from%p
      to => to%p
    end do
  end subroutine

  logical function fits(component, given, room)
    character, intent(in) :: component
    integer, intent(in) :: given, room
    fits = given == room
    if (.not. fits) call fatnode_abort("os: the server's `"//component//"` has another length than the client's")
  end function

  ! A chain with copies of the values, as a server would get.
  subroutine duplicate(data, links)
    type(os_data), target, intent(in) :: data
    type(os_data), pointer, intent(out) :: links(:)
    type(os_data), pointer :: link
    integer :: k
    allocate (links(length(data)))
    link => data
    do k = 1, size(links)
      if (k < size(links)) links(k)%p => links(k + 1)
      if (associated(link%i)) allocate (links(k)%i(size(link%i)), source=link%i)
      if (associated(link%r)) allocate (links(k)%r(size(link%r)), source=link%r)
      if (associated(link%d)) allocate (links(k)%d(size(link%d)), source=link%d)
      if (associated(link%c)) allocate (links(k)%c, source=link%c)
      link => link%p
    end do
  end subroutine

  subroutine discard(links)
    type(os_data), pointer, intent(inout) :: links(:)
    integer :: k
    do k = 1, size(links)
      if (associated(links(k)%i)) deallocate (links(k)%i)
      if (associated(links(k)%r)) deallocate (links(k)%r)
      if (associated(links(k)%d)) deallocate (links(k)%d)
      if (associated(links(k)%c)) deallocate (links(k)%c)
    end do
    deallocate (links)
  end subroutine
end module
