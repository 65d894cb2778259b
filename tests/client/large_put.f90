! Usage: large_put ADDRESS. Prints the KiB that each transfer of 128 MiB adds to the peak memory.
program large_put
  use tensoryard
  implicit none
  type(ty_session) :: yard
  real(8), allocatable :: u(:, :)
  character(len=300) :: address
  integer :: before

  call get_command_argument(1, address)
  call yard%connect(address)
  allocate (u(4096, 4096), source=1d0)
  before = peak()
  call yard%store("large", u)
  print *, peak() - before
  call yard%store("large", u(2:4095, 2:4095))
  print *, peak() - before
  call yard%fetch("large", u(3:, 3:))
  print *, peak() - before
  call yard%close()

contains

  integer function peak()
    character(len=80) :: line
    integer :: unit

    open (newunit=unit, file="/proc/self/status", action="read")
    line = ""
    do while (line(:6) /= "VmHWM:")
      read (unit, '(a)') line
    end do
    close (unit)
    read (line(7:), *) peak
  end function

end program
