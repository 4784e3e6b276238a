// What a library that was built on a newer system asks for, and glibc 2.28 or a static libstdc++ lacks.
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ios>

extern "C" {
// C23's forms differ only in reading 0b as a binary number's prefix.
long __isoc23_strtol(const char *text, char **end, int base) { return strtol(text, end, base); }
unsigned long __isoc23_strtoul(const char *text, char **end, int base) { return strtoul(text, end, base); }

int __isoc23_sscanf(const char *text, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int count = vsscanf(text, format, values);
  va_end(values);
  return count;
}

int __fxstat(int layout, int file, void *status);
int fstat(int file, void *status) { return __fxstat(1, file, status); }

// False is always safe: counts of references are then changed atomically.
char __libc_single_threaded = 0;
}

// It is only named, to say that the library sets up the standard streams.
namespace std {
__attribute__((weak)) void ios_base_library_init() {}
}
static std::ios_base::Init streams;
