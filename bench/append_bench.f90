! Usage: append_bench ADDRESS COUNT HALO. Does what append_bench.cc does, from a grid with that halo.
program append_bench
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tensoryard
  implicit none
  type(ty_session) :: yard
  real(real64), allocatable :: u(:, :)
  character(len=200) :: argument
  integer :: count, halo, i
  integer(int64) :: start, finish, rate

  call get_command_argument(1, argument)
  call yard%connect(argument)
  call get_command_argument(2, argument)
  read (argument, *) count
  call get_command_argument(3, argument)
  read (argument, *) halo
  allocate (u(1 - halo:256 + halo, 1 - halo:128 + halo), source=1.0_real64)
  do i = -count, count - 1
    if (i == 0) call system_clock(start)
    call yard%append("history", u(1:256, 1:128), keep_last=64)
  end do
  call system_clock(finish, rate)
  print *, real(finish - start, real64)/rate/count
  call yard%delete("history")
  call yard%close()
end program
