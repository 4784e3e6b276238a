// Reads past the end of a block, for the address sanitizer to report.
#include <stdlib.h>

int main(int count, char **words) {
  volatile char *block = malloc(4);
  return block[count + 3];
}
