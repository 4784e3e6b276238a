// Preloaded into rstore, this makes a failure point of each call that changes the disk.
//
// FAULT_AT=N picks the Nth such call. FAULT=kill kills the process before it, and an error's
// name fails it. After ENOSPC or EDQUOT the disk stays full. FAULT=no-links and
// FAULT=no-locks act like file systems without those, and FAULT=soft-links like BeeGFS.
// FAULT=clock moves the host's clock by FAULT_DAYS.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum effect { NEEDS_ROOM, NEEDS_NONE };

static const char *fault = "";
static long chosen;
static atomic_long calls;
// A sandbox starts as a copy of rstore, and its calls are the build's own.
static pid_t rstore;

__attribute__((constructor)) static void start(void) {
  fault = getenv("FAULT");
  chosen = getenv("FAULT_AT") ? atol(getenv("FAULT_AT")) : 0;
  rstore = getpid();
}

static int is(const char *name) { return strcmp(fault, name) == 0; }

static int fails(const char *call, enum effect effect) {
  if (!chosen || getpid() != rstore) return 0;
  long number = ++calls;
  if (number == chosen) {
    char line[64] = "injected: ";
    syscall(SYS_write, 2, line, strlen(strcat(strcat(line, call), "\n")));
    if (is("kill")) kill(rstore, SIGKILL);
  } else if (number < chosen || effect == NEEDS_NONE || is("EIO")) {
    return 0;
  }
  errno = is("ENOSPC") ? ENOSPC : is("EDQUOT") ? EDQUOT : EIO;
  return 1;
}

static int is_written_file(int fd) {
  struct stat file;
  return fd > 2 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
         (syscall(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

#define POINT(effect, ...) { return fails(__func__, effect) ? -1 : syscall(__VA_ARGS__); }
#define ON_FILE(effect, ...) { return is_written_file(fd) && fails(__func__, effect) ? -1 : syscall(__VA_ARGS__); }
#define LAST_ARGUMENT(after) ({ va_list rest; va_start(rest, after); long last = va_arg(rest, long); va_end(rest); last; })

ssize_t write(int fd, const void *bytes, size_t n) ON_FILE(NEEDS_ROOM, SYS_write, fd, bytes, n)
ssize_t pwrite64(int fd, const void *bytes, size_t n, off64_t at) ON_FILE(NEEDS_ROOM, SYS_pwrite64, fd, bytes, n, at)
ssize_t copy_file_range(int from, off64_t *a, int fd, off64_t *b, size_t n, unsigned flags)
  ON_FILE(NEEDS_ROOM, SYS_copy_file_range, from, a, fd, b, n, flags)
int ftruncate64(int fd, off64_t size) ON_FILE(NEEDS_NONE, SYS_ftruncate, fd, size)
int mkdir(const char *path, mode_t mode) POINT(NEEDS_ROOM, SYS_mkdir, path, mode)
int mkfifo(const char *path, mode_t mode) POINT(NEEDS_ROOM, SYS_mknod, path, mode | S_IFIFO, 0)
int symlink(const char *target, const char *path) POINT(NEEDS_ROOM, SYS_symlink, target, path)
int rename(const char *from, const char *to) POINT(NEEDS_NONE, SYS_rename, from, to)
int renameat(int a, const char *from, int b, const char *to) POINT(NEEDS_NONE, SYS_renameat, a, from, b, to)
int renameat2(int a, const char *from, int b, const char *to, unsigned flags)
  POINT(NEEDS_NONE, SYS_renameat2, a, from, b, to, flags)
int unlink(const char *path) POINT(NEEDS_NONE, SYS_unlink, path)
int unlinkat(int folder, const char *path, int flags) POINT(NEEDS_NONE, SYS_unlinkat, folder, path, flags)
int chmod(const char *path, mode_t mode) POINT(NEEDS_NONE, SYS_chmod, path, mode)
int fchmod(int fd, mode_t mode) POINT(NEEDS_NONE, SYS_fchmod, fd, mode)
int futimens(int fd, const struct timespec times[2]) POINT(NEEDS_NONE, SYS_utimensat, fd, NULL, times, 0)
int utimensat(int folder, const char *path, const struct timespec times[2], int flags)
  POINT(NEEDS_NONE, SYS_utimensat, folder, path, times, flags)
int fsync(int fd) POINT(NEEDS_NONE, SYS_fsync, fd)
int syncfs(int fd) POINT(NEEDS_NONE, SYS_syncfs, fd)

int open64(const char *path, int flags, ...) {
  if (flags & O_CREAT && fails(__func__, NEEDS_ROOM)) return -1;
  return syscall(SYS_open, path, flags, LAST_ARGUMENT(flags));
}

// Network file systems report a full quota here.
int close(int fd) {
  char link[32], path[4096] = "";
  int was_written = is_written_file(fd);
  if (was_written) {
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    syscall(SYS_readlink, link, path, sizeof path - 1);
  }
  const char *call = strstr(path, "/store/.tmp-") ? "close of a staged file" : "close";
  int result = syscall(SYS_close, fd);
  return was_written && fails(call, NEEDS_NONE) ? -1 : result;
}

int linkat(int a, const char *from, int b, const char *to, int flags) {
  if (is("no-links")) return errno = EPERM, -1;
  if (is("soft-links")) return syscall(SYS_symlink, from, to);
  POINT(NEEDS_ROOM, SYS_linkat, a, from, b, to, flags)
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  int result = syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME && is("clock")) time->tv_sec += atol(getenv("FAULT_DAYS")) * 86400;
  return result;
}

int fcntl(int fd, int request, ...) {
  int is_lock = (request >= F_GETLK && request <= F_SETLKW) || (request >= F_OFD_GETLK && request <= F_OFD_SETLKW);
  if (is_lock && is("no-locks")) return errno = ENOSYS, -1;
  return syscall(SYS_fcntl, fd, request, LAST_ARGUMENT(request));
}
int fcntl64(int fd, int request, ...) __attribute__((alias("fcntl")));
