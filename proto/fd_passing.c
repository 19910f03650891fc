#include "proto/fd_passing.h"

#include <string.h>
#include <sys/socket.h>

ssize_t fp_fd_passing_send(int stream, struct fp_bytes bytes, int fd)
{
	_Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(fd))] = {0};
	struct iovec part = {(void *)bytes.data, bytes.size};
	struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};

	if (fd >= 0) {
		header.msg_control = rights;
		header.msg_controllen = sizeof(rights);
		struct cmsghdr *passed = CMSG_FIRSTHDR(&header);
		passed->cmsg_level = SOL_SOCKET;
		passed->cmsg_type = SCM_RIGHTS;
		passed->cmsg_len = CMSG_LEN(sizeof(fd));
		memcpy(CMSG_DATA(passed), &fd, sizeof(fd));
	}
	return sendmsg(stream, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t fp_fd_passing_receive(int stream, void *bytes, size_t size, int *fd)
{
	_Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(*fd))];
	struct iovec part = {bytes, size};
	struct msghdr header = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = rights,
		.msg_controllen = CMSG_LEN(sizeof(*fd)), /* the kernel closes any more */
	};
	ssize_t received = recvmsg(stream, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *passed = received >= 0 ? CMSG_FIRSTHDR(&header) : NULL;

	*fd = -1;
	if (passed != NULL && passed->cmsg_type == SCM_RIGHTS &&
	    passed->cmsg_len == CMSG_LEN(sizeof(*fd))) {
		memcpy(fd, CMSG_DATA(passed), sizeof(*fd));
	}
	return received;
}
