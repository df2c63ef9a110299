! Every kind of access that Fortran has.
program units
  implicit none
  real(8) :: field(50000), row(100)
  integer :: unit, step, bytes

  field = [(step / 3d0, step = 1, size(field))]
  open (newunit=unit, file='formatted.out')
  write (unit, '(5es20.10)') field
  close (unit)
  open (newunit=unit, file='formatted.out', position='append')
  write (unit, *) 'the end'
  flush (unit)
  inquire (unit, size=bytes)
  print *, bytes
  close (unit)

  open (newunit=unit, file='sequential.out', form='unformatted')
  do step = 1, 5
    write (unit) step, field
  end do
  backspace (unit)
  backspace (unit)
  read (unit) step
  print *, step
  endfile (unit)
  close (unit)

  open (newunit=unit, file='direct.out', access='direct', recl=800)
  do step = 300, 1, -7
    write (unit, rec=step) field(step:step + 99)
  end do
  read (unit, rec=293) row
  print *, row(1)
  close (unit)

  open (newunit=unit, file='gone.out')
  write (unit, *) field
  close (unit, status='delete')

  ! This one is closed by the end of the program.
  open (newunit=unit, file='stream.out', access='stream')
  write (unit) field
  write (unit, pos=9) -1d0
end program
