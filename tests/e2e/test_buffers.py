"""Pipes and sockets cannot exhaust the kernel's memory, and give it all back."""

from harness import NornTest

PRELUDE = """
import errno, os, resource, socket
limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
data = bytes(1 << 22)
"""

FILL_UNIX_SOCKETS = """
for attempt in range(2):
    pairs = []
    try:
        while True:
            pairs.append(socket.socketpair(type=socket.SOCK_DGRAM))
            pairs[-1][0].send(data[:200_000])
    except OSError as error:
        print(errno.errorcode[error.errno], len(pairs))
"""

STALL_CONNECTIONS = """
listener = socket.create_server(("127.0.0.1", 0))
pairs = []
for i in range(1500):
    client = socket.create_connection(listener.getsockname())
    client.setblocking(False)
    pairs.append((client, listener.accept()[0], client.send(data)))
print(all(len(server.recv(sent, socket.MSG_WAITALL)) == sent for _, server, sent in pairs))
"""


class Buffers(NornTest):
    def python(self, script):
        return self.norn("exec", "--", "/usr/bin/python3", "-c", PRELUDE + script).stdout

    def test_full_sockets_meet_the_same_limit_twice(self):
        first, second = self.python(FILL_UNIX_SOCKETS).splitlines()
        self.assertRegex(first, "^ENOBUFS ")
        self.assertEqual(first, second)

    def test_stalled_connections_get_smaller_buffers_and_no_error(self):
        self.assertEqual(self.python(STALL_CONNECTIONS), "True\n")
