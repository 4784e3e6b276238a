// Preloaded into the compilers, which wander over gigabytes and so miss the TLB often. Many kernels
// give huge pages only on request, and the bootstrap's glibc 2.28 has no tunable that asks.

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, STEP = 32 << 20 };

// GCC maps its own pages.
void *mmap(void *at, size_t size, int protection, int flags, int file, off_t offset) {
  void *start = (void *)syscall(SYS_mmap, at, size, protection, flags, file, offset);
  if (start != MAP_FAILED && flags & MAP_ANONYMOUS) madvise(start, size, MADV_HUGEPAGE);
  return start;
}

static void *grow_heap(ptrdiff_t size) {
  char *start = sbrk(size);
  if (start == (void *)-1) return NULL;
  size_t into_page = (uintptr_t)start % PAGE;
  if (size > 0) madvise(start - into_page, size + into_page, MADV_HUGEPAGE);
  return start;
}

__attribute__((constructor)) static void use_one_large_heap(void) {
  __morecore = grow_heap;
  mallopt(M_TOP_PAD, STEP);
  mallopt(M_MMAP_THRESHOLD, STEP);
  mallopt(M_TRIM_THRESHOLD, 4 * STEP);
}
