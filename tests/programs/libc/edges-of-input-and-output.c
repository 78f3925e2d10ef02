// mode: address hwaddress thread
// expect address: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// expect thread: clean
// check address: the exact fit passed
// check hwaddress: the exact fit passed
// flags: -fno-builtin -w
// cases: read pread readv write writev writev_list readv_list send recv_cut recvfrom sendmsg recvmsg recvmmsg
// cases: getsockname getsockopt_cut pipe ioctl poll select epoll_wait fopen fread fgets getline
// cases: fscanf fwrite fwrite_unlocked fputs puts setvbuf
// why: a transfer is checked for the bytes that moved, however generous its size.
#include "edges.h"
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static void run(const char *wanted) {
  int ends[2];
  assert(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) && write(ends[1], "abcde", 5) == 5);
  int in = ends[0], out = ends[1];
  char buffer[16];
  struct iovec list[] = {{buffer, 2}, {room(3), 3}};
  struct msghdr message = {.msg_iov = list, .msg_iovlen = 2};
  static FILE *stream;
  stream = fmemopen("abc\nd", 5, "r");

  CASE(read) assert(read(in, room(5), 1000) == 5);
  CASE(pread) pread(open("/dev/zero", O_RDONLY), room(5), 5, 0);
  CASE(readv) assert(readv(in, list, 2) == 5);
  CASE(write) write(out, room(5), 5);
  CASE(writev) writev(out, list, 2);
  CASE(writev_list) writev(out, room(2 * sizeof *list), 2);
  CASE(readv_list) readv(in, room(2 * sizeof *list), 2);
  CASE(send) send(out, room(5), 5, 0);
  CASE(recv_cut) assert(recv(in, room(3), 3, MSG_TRUNC) == 5);
  CASE(recvfrom) recvfrom(in, room(5), 100, 0, NULL, NULL);
  CASE(sendmsg) sendmsg(out, &message, 0);
  CASE(recvmsg) assert(recvmsg(in, &message, 0) == 5);
  CASE(recvmmsg) assert(recvmmsg(in, &(struct mmsghdr){message}, 1, 0, NULL) == 1);
  CASE(getsockname) getsockname(in, room(sizeof(sa_family_t)), &(socklen_t){100});
  CASE(getsockopt_cut) getsockopt(in, SOL_SOCKET, SO_TYPE, room(2), &(socklen_t){2});
  CASE(pipe) pipe(room(sizeof ends));
  CASE(ioctl) ioctl(in, FIONREAD, ROOM(int));
  CASE(poll) poll(ROOM(struct pollfd), 1, 0);
  CASE(select) select(in + 1, room(sizeof(long)), NULL, NULL, &(struct timeval){0});
  CASE(epoll_wait) {
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, in, &(struct epoll_event){EPOLLIN});
    assert(epoll_wait(set, ROOM(struct epoll_event), 8, 0) == 1);
  }

  CASE(fopen) fopen(TEXT("/dev/null"), "r");
  CASE(fread) assert(fread(room(5), 1, 100, stream) == 5);
  CASE(fgets) fgets(room(5), 100, stream);
  CASE(getline) getline(&(char *){room(5)}, &(size_t){100}, stream);
  CASE(fscanf) fscanf(stream, "%s", room(4));
  CASE(fwrite) fwrite(room(6), 2, 3, stdout);
  CASE(fwrite_unlocked) fwrite_unlocked(room(6), 2, 3, stdout);
  CASE(fputs) fputs(TEXT("abc"), stdout);
  CASE(puts) puts(TEXT("abc"));
  CASE(setvbuf) setvbuf(fopen("/dev/null", "r"), room(200), _IOFBF, 200);
  fclose(stream);
}
