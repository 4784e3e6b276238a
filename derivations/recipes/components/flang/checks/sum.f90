! An OpenMP target region, which runs on the host if there is no device.
program sum_up
  use omp_lib, only: omp_is_initial_device
  implicit none
  integer :: i, total
  logical :: on_host

  total = 0
  on_host = .true.
  !$omp target teams distribute parallel do reduction(+: total) map(tofrom: on_host)
  do i = 1, 1000
    total = total + i
    if (i == 1) on_host = omp_is_initial_device()
  end do
  print '(a, i0, 2a)', 'sum ', total, ' on the ', trim(merge('host  ', 'device', on_host))
  if (total /= 500500) error stop
end program
