/* Runs a command as a strict container would: without io_uring and O_DIRECT. With "reads" in place of
 * "set-up", a pread of one 512-byte block also fails, as on a bad disk. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Fails a system call whose third argument has the value `third`, or any if that is negative. */
static int refuse(unsigned call, int third, unsigned error) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)third, 0, third < 0 ? 0 : 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
               &(struct sock_fprog){sizeof steps / sizeof *steps, steps});
}

int main(int count, char **arguments) {
  if (count >= 3 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      refuse(SYS_io_uring_setup, -1, EPERM) == 0 && refuse(SYS_fcntl, O_DIRECT, EINVAL) == 0 &&
      (strcmp(arguments[1], "reads") != 0 || refuse(SYS_pread64, 512, EIO) == 0))
    execvp(arguments[2], arguments + 2);
  perror("refuse");
  return 1;
}
