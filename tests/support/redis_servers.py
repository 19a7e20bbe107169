"""Real Redis servers on loopback: one alone, a Sentinel group or a Cluster."""

import random
import socket
import subprocess
from contextlib import ExitStack, suppress

import redis

from support.sites import wait_for


def free_port():
    """Below the ports that the system hands out, so that none is taken while a server is down."""
    while True:
        port = random.SystemRandom().randrange(12_000, 22_000)
        with suppress(OSError), ExitStack() as stack:
            for one in (port, port + 10_000):  # the second is for a Cluster's bus
                stack.enter_context(socket.create_server(("127.0.0.1", one)))
            return port


class RedisServer:
    def __init__(self, folder, lines, flags):
        self.port = free_port()
        self.folder = folder / f"redis{self.port}"
        self.folder.mkdir()
        own = ["bind 127.0.0.1", f"port {self.port}", f"dir {self.folder}"]
        (self.folder / "conf").write_text("\n".join([*own, *lines, ""]))
        self.flags = flags
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, protocol=2)

    def start(self):
        words = ["redis-server", self.folder / "conf", *self.flags]
        self.process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
        wait_for(self._answers)
        return self

    def _answers(self):
        assert self.process.poll() is None, "redis-server did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as link:
            link.sendall(b"PING\r\n")
            return b"LOADING" not in link.recv(100)

    def kill(self):
        self.process.kill()
        self.process.wait()


class RedisServers(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def start(self, *lines, flags=(), dump=None):
        server = RedisServer(self._folder, lines if flags else ['save ""', *lines], flags)
        if dump:
            (server.folder / "dump.rdb").write_bytes(dump)
        self.callback(server.start().kill)
        return server

    def cluster(self):
        """Its URL, and its three nodes."""
        nodes = [self.start("cluster-enabled yes") for _ in range(3)]
        for at, node in enumerate(nodes):
            node.client.execute_command(
                "CLUSTER ADDSLOTS", *range(at * 5462, min(at * 5462 + 5462, 16384))
            )
            node.client.execute_command("CLUSTER MEET", "127.0.0.1", nodes[0].port)
        for node in nodes:
            wait_for(
                lambda node=node: (
                    "ok" in str(node.client.execute_command("CLUSTER INFO")["cluster_state"])
                )
            )
        return "redis+cluster://" + ",".join(f"127.0.0.1:{node.port}" for node in nodes), nodes

    def sentinel(self):
        """Its URL, its master and its replica."""
        master = self.start("repl-diskless-sync-delay 0")
        replica = self.start(f"replicaof 127.0.0.1 {master.port}")
        wait_for(lambda: replica.client.info("replication")["master_link_status"] == "up")
        watch = self.start(
            f"sentinel monitor main 127.0.0.1 {master.port} 1",
            "sentinel down-after-milliseconds main 1000",
            "sentinel failover-timeout main 3000",
            flags=["--sentinel"],
        )
        wait_for(lambda: watch.client.sentinel_slaves("main"))
        return f"redis+sentinel://127.0.0.1:{watch.port}/main", master, replica
