// Says what its own sandbox lets it do.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void say(const char *what, long result) {
  printf("%s: %s\n", what, result < 0 ? strerrorname_np(errno) : "done");
}

int main(void) {
  int pair[2];
  printf("session %d\n", getsid(0));
  say("descriptor 7", fcntl(7, F_GETFD));
  say("keyring", syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_PROCESS_KEYRING, 0));
  say("datagram pair", socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair));
  say("stream pair", socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
  say("typing", ioctl(-1, TIOCSTI, ""));
}
