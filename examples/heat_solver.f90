! Heat spreads from a hot spot over a plate with cold edges. Each MPI rank owns some columns, and
! writes them into one field in the daemon at TENSORYARD_SERVER. follow_heat.py watches it.
program heat_solver
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use tensoryard
  implicit none
  integer, parameter :: nx = 120, ny = 200, frames = 40, steps_per_frame = 25
  type(ty_session) :: yard
  ! This rank's columns, with a halo of one cell.
  real(real64), allocatable :: u(:, :)
  integer :: rank, ranks, first, last, frame, step, i, j

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  first = rank*ny/ranks + 1
  last = (rank + 1)*ny/ranks
  allocate (u(0:nx + 1, first - 1:last + 1), source=0.0_real64)
  do concurrent(i=1:nx, j=first:last)
    u(i, j) = 100*exp(-((i - 30)**2 + (j - 70)**2)/200.0_real64)
  end do

  call yard%connect()
  if (rank == 0) call create_names()
  do frame = 1, frames
    do step = 1, steps_per_frame
      call exchange_halos()
      u(1:nx, first:last) = 0.2_real64*(u(1:nx, first:last) &
        + u(0:nx - 1, first:last) + u(2:nx + 1, first:last) &
        + u(1:nx, first - 1:last - 1) + u(1:nx, first + 1:last + 1))
    end do
    ! Rank 0 takes its snapshot once all have written, and before any writes again.
    call MPI_Barrier(MPI_COMM_WORLD)
    call yard%assign("heat/field", [ty_all(), ty_range(first, last)], u(1:nx, first:last))
    call MPI_Barrier(MPI_COMM_WORLD)
    if (rank == 0) call record_frame()
  end do
  call yard%close()
  deallocate (u)
  call MPI_Finalize()

contains

  subroutine create_names()
    real(real64), allocatable :: field(:, :), no_frames(:, :, :)
    character(len=64) :: attrs

    allocate (field(nx, ny), no_frames(0, nx, ny), source=0.0_real64)
    write (attrs, '(a, i0, a)') '{"units": "K", "frames": ', frames, '}'
    call yard%store("heat/field", field, attrs=attrs)
    call yard%store("heat/history", no_frames, attrs=attrs)
  end subroutine

  subroutine exchange_halos()
    integer :: left, right

    left = merge(rank - 1, MPI_PROC_NULL, rank > 0)
    right = merge(rank + 1, MPI_PROC_NULL, rank < ranks - 1)
    call MPI_Sendrecv(u(:, first), nx + 2, MPI_REAL8, left, 0, u(:, last + 1), nx + 2, MPI_REAL8, &
                      right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(u(:, last), nx + 2, MPI_REAL8, right, 1, u(:, first - 1), nx + 2, MPI_REAL8, &
                      left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine

  ! The whole field is copied inside the daemon, and never comes to this rank.
  subroutine record_frame()
    type(ty_array) :: field

    call yard%load("heat/field", field)
    call yard%append("heat/history", field)
    call field%free()
  end subroutine

end program
