! Usage: fortran_client ADDRESS. Tries all of the module, against Fortran's own arrays. It needs the
! program "scaled" and the name "from_python", and leaves names under "f/" for its test to look at.
program fortran_client
  use, intrinsic :: iso_c_binding, only: c_bool
  use, intrinsic :: iso_fortran_env
  use tensoryard
  implicit none
  type(ty_session) :: yard
  character(len=300) :: address, message
  integer :: stat

  call get_command_argument(1, address)
  call yard%connect(address, reconnect_timeout=5, restart_timeout=1.5, shared_memory=.true.)
  call try_sections()
  call try_kinds_and_ranks()
  call try_indices()
  call try_ops()
  call try_copies_of_handles()
  call try_changes()
  call try_groups()
  call try_mistakes()
  call yard%close()
  print '(a)', "passed"

contains

  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what

    if (.not. condition) error stop "failed: "//what
  end subroutine

  subroutine check_error(code, words)
    integer, intent(in) :: code
    character(*), intent(in) :: words

    call check(stat == code .and. index(message, words) > 0, words//", got "//trim(message))
  end subroutine

  subroutine try_sections()
    type :: particle
      real(real64) :: x, y
      integer :: id
    end type
    type(particle) :: particles(5)
    real(real64) :: u(0:5, -1:5), back(0:5, -1:5), ys(5), small(2, 3)
    complex(real32) :: z(3)
    real(real32) :: parts(3)
    real(real64), allocatable :: shifted(:, :)
    type(ty_array) :: array
    integer :: i, j

    u = reshape([((10*i + j, i=0, 5), j=-1, 5)], shape(u))
    call yard%store("f/inner", u(1:4, 1:3))
    call yard%store("f/backwards", u(4:1:-2, :))
    call yard%store("f/transposed", transpose(u(1:4, 1:3)))
    do i = 1, 3
      call yard%append("f/history", i*u(1:4, 1:3))
    end do
    allocate (shifted(-3:0, 7:9), source=u(1:4, 1:3))
    call yard%append("f/history", shifted)
    back = -1
    call yard%fetch("f/inner", back(1:4, 3:1:-1))
    call check(all(back(1:4, 3:1:-1) == u(1:4, 1:3)) .and. count(back == -1) == 30, "a section")
    call yard%put(transpose(shifted), array)
    call array%get(back(1:3, 1:4))
    call check(all(back(1:3, 1:4) == transpose(shifted)), "other lower bounds")
    call yard%put(u([3, 1], 2), array)
    call array%get(ys(:2))
    call check(all(ys(:2) == [32, 12]), "a vector subscript")
    call yard%fetch("from_python", small)
    call check(all(small == reshape([0, 3, 1, 4, 2, 5], [2, 3])), "Python's order")

    particles = [(particle(i, -i, 7), i=1, 5)]
    call yard%put(particles%y, array)
    call array%get(ys)
    call check(all(ys == particles%y), "a component")
    call array%get(particles%x)
    call check(all(particles%x == ys) .and. all(particles%y == ys), "into a component")
    call check(all(particles%id == 7), "beside a component")
    z = [(1, 2), (3, 4), (5, 6)]
    call yard%put(aimag(z), array)
    call array%get(parts)
    call check(all(parts == [2, 4, 6]), "imaginary parts")
    call array%free()
  end subroutine

  subroutine try_kinds_and_ranks()
    integer :: seven(2, 1, 3, 2, 2, 1, 2), eight(2, 1, 1, 1, 1, 1, 2, 3), back(2, 1, 2, 2, 2, 1, 2), i
    real :: none(0, 3)
    logical(c_bool) :: flags(3)

    call yard%store("f/kinds/int8", [1_int8, -2_int8])
    call yard%store("f/kinds/int16", [1_int16, -2_int16])
    call yard%store("f/kinds/int32", [1_int32, -2_int32])
    call yard%store("f/kinds/int64", [1_int64, -2_int64])
    call yard%store("f/kinds/float32", [1.0_real32, -2.0_real32])
    call yard%store("f/kinds/float64", [1.0_real64, -2.0_real64])
    call yard%store("f/kinds/complex64", cmplx([1, -2], kind=real32))
    call yard%store("f/kinds/complex128", cmplx([1, -2], kind=real64))
    call yard%store("f/mask", [.true., .false., .true.])
    call yard%fetch("f/mask", flags)
    call check(logical(all(flags .eqv. [.true., .false., .true.])), "logicals")
    call yard%store("f/scalar", 2.5)
    call yard%store("f/none", none)
    seven = reshape([(i, i=1, size(seven))], shape(seven))
    call yard%store("f/seven", seven(:, :, 3:1:-2, :, :, :, :))
    call yard%fetch("f/seven", back)
    call check(all(back == seven(:, :, 3:1:-2, :, :, :, :)), "rank 7")
    eight = reshape([(i, i=1, size(eight))], shape(eight))
    call yard%store("f/eight", eight)
  end subroutine

  subroutine try_indices()
    integer, parameter :: numbers(*) = [1, 2, 3, 4, 5]
    integer, allocatable :: part(:)
    integer :: first, last, step, one

    call yard%store("numbers", numbers)
    do step = -2, 2
      if (step == 0) cycle
      do first = 1, 5
        do last = 1, 5
          part = 0*numbers(first:last:step)
          call yard%fetch("numbers", part, [ty_range(first, last, step)])
          call check(all(part == numbers(first:last:step)), "a range")
          part = 0
          call yard%fetch("numbers", part, [ty_range(first - 6, last - 6_int64, step)])
          call check(all(part == numbers(first:last:step)), "a range from the end")
        end do
      end do
    end do
    call yard%fetch("numbers", part(:0), [ty_range(1, 0)])
    call yard%fetch("numbers", one, [ty_at(2)])
    call check(one == 2, "an index")
    call yard%delete("numbers")
  end subroutine

  subroutine try_ops()
    type(ty_array) :: a, x, kept, factors(3)
    real(real64) :: y(2), total

    call yard%put(reshape([3d0, 0d0, 1d0, 4d0], [2, 2]), a)
    call yard%put([1d0, 2d0], x)
    call x%copy(kept)
    call yard%call_op("gemv", [a, x], x, [ty_attribute("alpha", 2), ty_attribute("trans", .true.)])
    call x%get(y)
    call check(all(y == 2*[3, 9]), "gemv")
    call yard%call_op("multiply", [kept, ty_number(0.5)], x)
    call yard%call_op("sum", [x], x, [ty_attribute("axes", [0]), ty_attribute("dtype", "float32")])
    call x%get(total)
    call check(total == 1.5 .and. x%dtype() == TY_FLOAT32 .and. size(x%shape()) == 0, "sum")
    call yard%call_op("svd", [a], factors)
    call factors(2)%get(y)
    call check(abs(product(y) - 12) < 1d-12 .and. all(factors(3)%shape() == [2, 2]), "svd")
    call a%index([ty_all(), ty_at(2)], x)
    call x%get(y)
    call check(all(y == [1, 4]), "a column")
    call yard%put(reshape([1.0, 2.0, 3.0, 4.0], [2, 2]), a)
    call yard%call_program("scaled", [a, ty_number(3.0)], x)
    call x%get(total)
    call check(total == 30, "a program")
    call factors%free()
    call a%free()
    call x%free()
    call kept%free()
    call yard%sync()
  end subroutine

  subroutine try_copies_of_handles()
    type(ty_array) :: levels(2), other
    type(ty_array), allocatable :: held_too(:)
    type(ty_session) :: first, alias
    integer :: step, held(2)

    do step = 1, 5
      levels = cshift(levels, 1)
      call yard%put(step, levels(2))
    end do
    allocate (held_too(0))
    held_too = [held_too, levels]
    call held_too(1)%get(held(1))
    call held_too(2)%get(held(2))
    call check(held(1) == 4 .and. held(2) == 5, "rotated levels")
    call levels%free()
    call yard%put(7, other)
    call held_too(1)%get(held(1), stat, message)
    call check_error(TY_INVALID_ARGUMENT, "was freed")
    call held_too%free()
    call other%free()
    call first%connect(address)
    alias = first
    call first%close()
    call alias%sync(stat, message)
    call check_error(TY_INVALID_ARGUMENT, "was closed")
  end subroutine

  subroutine expect(name, expected)
    character(*), intent(in) :: name
    integer, intent(in) :: expected(:)
    integer :: held(size(expected))

    call yard%fetch(name, held)
    call check(all(held == expected), name)
  end subroutine

  subroutine try_changes()
    type(ty_array) :: array
    type(ty_entry), allocatable :: entries(:)
    integer(int64) :: first, version

    call yard%store("t/log", [1, 2, 3], if_version=0, attrs='{"a":1}', ttl=600, version=first)
    call yard%append_rows("t/log", [4, 5, 6])
    call yard%append("t/log", 7, keep_last=6, version=version)
    call check(version == first + 2, "versions")
    call yard%assign("t/log", [ty_range(2, 3)], 0, if_version=version)
    call yard%assign_rows("t/log", [1, -1], [8, 9])
    call expect("t/log", [8, 0, 0, 5, 6, 9])
    call yard%remove_rows("t/log", [2, 4])
    call yard%remove_rows("t/log", ty_at(-1))
    call yard%accumulate("t/log", [1, 1, 1], alpha=10)
    call yard%rename("t/log", "t/new", version=version)
    call expect("t/new", [18, 10, 16])
    call yard%load("t/new", array, after=version - 1, timeout=5.0)
    call check(array%version() == version, "a load")
    call yard%load("t/new", array, after=version, timeout=0.01d0, stat=stat, errmsg=message)
    call check_error(TY_TIMED_OUT, "t/new")
    call yard%store("t/new", 0, if_version=0, version=version, stat=stat)
    call check(array%version() == version, "a failure leaves the results as they were")
    call array%free()
    call yard%list("t/", entries)
    call check(size(entries) == 1 .and. entries(1)%name == "t/new", "a list")
    call check(entries(1)%attrs == '{"a":1}' .and. all(entries(1)%shape == [3]), "an entry")
    call check(entries(1)%version == version .and. entries(1)%expires > entries(1)%modified, "times")
  end subroutine

  subroutine try_groups()
    type(ty_group) :: group
    type(ty_array) :: arrays(2)
    type(ty_entry), allocatable :: entries(:)
    integer(int64), allocatable :: versions(:)
    character(len=8) :: name
    integer :: i, held

    do i = 1, 9
      write (name, '(a, i0)') "t/g", i
      call yard%store(name, 10*i, attrs='{}', group=group)
    end do
    call yard%commit(group, versions)
    call yard%load([character(len=8) :: "t/g9", "t/new"], arrays)
    call check(arrays(1)%version() == versions(9), "a group's versions")
    call yard%delete("t/g1", group=group)
    call yard%store("t/g2", arrays(2), if_version=0, group=group)
    call yard%commit(group, stat=stat, errmsg=message)
    call check_error(TY_VERSION_CONFLICT, "t/g2")
    call yard%commit(group, stat=stat, errmsg=message)
    call check_error(TY_VERSION_CONFLICT, "t/g2")
    call group%discard()
    call yard%delete("t/g1", group=group)
    call yard%assign("t/new", [ty_at(0)], 1, group=group, stat=stat)
    call yard%commit(group, stat=stat, errmsg=message)
    call check_error(TY_FAILED, "none was made")
    call group%discard()
    call arrays%free()
    call yard%load_all("t/g", entries)
    call entries(3)%array%get(held)
    call check(size(entries) == 9 .and. entries(3)%name == "3" .and. held == 30, "load_all")
    call yard%delete_all("t/", count=i)
    call yard%list("t/", entries)
    call check(i == 10 .and. size(entries) == 0, "delete_all")
  end subroutine

  subroutine try_mistakes()
    type(ty_session) :: closed
    type(ty_array) :: unset
    real :: narrow(4, 3), eight(3, 1, 1, 1, 1, 1, 1, 2)
    real(real64) :: turned(3, 4)

    call yard%fetch("f/inner", narrow, stat=stat, errmsg=message)
    call check_error(TY_WRONG_DTYPE, "float64")
    call yard%fetch("f/inner", turned, stat=stat, errmsg=message)
    call check_error(TY_INVALID_ARGUMENT, "(4, 3)")
    call yard%fetch("f/inner", turned, [ty_range(0, 2)], stat=stat, errmsg=message)
    call check_error(TY_OUT_OF_RANGE, "count from 1")
    call yard%remove_rows("f/inner", [0], stat=stat, errmsg=message)
    call check_error(TY_OUT_OF_RANGE, "count from 1")
    call yard%append("f/inner", 1.0, keep_last=1.5, stat=stat, errmsg=message)
    call check_error(TY_INVALID_ARGUMENT, "keep_last")
    eight = 0
    call yard%store("f/x", eight(1:3:2, :, :, :, :, :, :, :), stat=stat, errmsg=message)
    call check_error(TY_INVALID_ARGUMENT, "contiguous")
    call unset%get(turned, stat=stat, errmsg=message)
    call check_error(TY_INVALID_ARGUMENT, "array")
    call closed%store("f/x", 1, stat=stat, errmsg=message)
    call check_error(TY_INVALID_ARGUMENT, "session")
    call yard%sync(stat)
    call check(stat == TY_OK, "stat after a success")
  end subroutine

end program
