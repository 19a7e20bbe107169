"""Real Redis servers on loopback: one alone, a Sentinel group or a Cluster."""

import queue
import random
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

import pytest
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


def form_cluster(nodes):
    for at, node in enumerate(nodes):
        slots = range(at * 16384 // len(nodes), (at + 1) * 16384 // len(nodes))
        node.client.execute_command("CLUSTER ADDSLOTS", *slots)
        node.client.execute_command("CLUSTER MEET", "127.0.0.1", nodes[0].port)
    for node in nodes:
        wait_for(lambda node=node: node.client.cluster("info")["cluster_state"] in ("ok", b"ok"))


class Proxy:
    """Stands before a Redis of ours on loopback, to put it far away or to lose a reply."""

    def __init__(self, port, round_trip=0.0):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.round_trip = round_trip
        self.lose_reply_to = None  # bytes in a call: Redis gets it, and the client is cut off
        self.replies_lost = 0
        _in_thread(self._accept)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(self._target)
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                replies, doomed = queue.SimpleQueue(), threading.Event()
                _in_thread(self._pass_calls, client, server, doomed)
                _in_thread(self._hold_replies, server, replies, doomed)
                _in_thread(self._pass_replies, client, replies)

    def _pass_calls(self, client, server, doomed):
        with suppress(OSError), server:
            while data := client.recv(1 << 16):
                if self.lose_reply_to and self.lose_reply_to in data:
                    self.lose_reply_to = None
                    doomed.set()
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def _hold_replies(self, server, replies, doomed):
        with suppress(OSError):
            while (data := server.recv(1 << 16)) and not doomed.is_set():
                replies.put((time.monotonic() + self.round_trip, data))
        self.replies_lost += doomed.is_set()
        replies.put(None)

    def _pass_replies(self, client, replies):
        with suppress(OSError), client:
            for due, data in iter(replies.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    def close(self):
        with suppress(OSError), self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)


def _in_thread(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


class RedisServers(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def start(self, *lines, flags=(), dump=None):
        server = RedisServer(self._folder, lines if flags else ['save ""', *lines], flags)
        if dump:
            if b" v=6." in subprocess.check_output(["redis-server", "--version"]):
                pytest.skip("the stored samples are dumps of Redis 7")
            (server.folder / "dump.rdb").write_bytes(dump)
        self.callback(server.start().kill)
        return server

    def proxy(self, server, round_trip=0.0):
        proxy = Proxy(server.port, round_trip)
        self.callback(proxy.close)
        return proxy

    def cluster(self):
        """Its URL, and its three nodes."""
        nodes = [self.start("cluster-enabled yes") for _ in range(3)]
        form_cluster(nodes)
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
