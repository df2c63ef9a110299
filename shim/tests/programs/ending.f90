! Leaves results in a unit's buffer after MPI_Finalize. With an argument, it then dies of a failed read.
program ending
  implicit none
  include 'mpif.h'
  integer :: ierr
  call MPI_Init(ierr)
  call MPI_Finalize(ierr)
  open (10, file='results')
  write (10, '(a)') 'from Fortran'
  if (command_argument_count() > 0) read (*, *) ierr
end program
