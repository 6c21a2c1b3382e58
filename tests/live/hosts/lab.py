"""Drive a real host's terminal, in tmux, against the scripted model."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

import psutil

from tests.live.hosts import accounts
from tests.live.hosts.scripted_model import ScriptedModel
from tests.support.desktop import Desktop
from tests.support.process import eventually

HOSTS = Path(__file__).parents[3] / ".tools/hosts/node_modules/.bin"
WAKELOOP = Path(sys.executable).with_name("wakeloop")
READY = {"claude": "manual mode on", "codex": "mock default", "opencode": "ctrl+p", "gemini": "Type your message"}


def hidden(text):
    """As a JSON string that does not spell out any word of `text`, so that only a real push does."""
    return '"' + "".join(f"\\u{ord(word[0]):04x}{json.dumps(word[1:])[1:-1]} " for word in text.split())[:-1] + '"'


class Lab:
    """One host with a throw-away HOME, one project and one scripted model."""

    def __init__(self, host, registered=False):
        assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == ["lo"], (
            "Real hosts run only in a loopback-only network namespace. Use tests/live/hosts/run."
        )
        self.host, self.model = host.removesuffix("2"), ScriptedModel()
        self.root = Path(tempfile.mkdtemp(prefix="lab"))  # Short, because hosts put sockets in it.
        self.home, self.project = self.root / "home", self.root / "project"
        self._desktop = Desktop(self.root)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(self.root),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "DBUS_SESSION_BUS_ADDRESS": self._desktop.address,
            "PATH": f"{self.home}/bin:{HOSTS}:/usr/bin:/bin",
        }
        self._windows = count()
        (self.home / "bin").mkdir(parents=True)
        self.write(".local/share/wakeloop/config.toml", 'min_interval = "1s"\n')
        subprocess.run(["git", "init", "-q", "-b", "main", self.project], env=self.env, check=True)
        getattr(accounts, host)(self, str(WAKELOOP) if registered else None)

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        return path

    def run(self, *words):
        result = subprocess.run(
            words, env=self.env, cwd=self.project, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=90
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def wakeloop(self, *words):
        return json.loads(self.run(WAKELOOP, *words, "--json"))

    def runs(self):
        """Oldest first."""
        return self.wakeloop("runs")[::-1]

    def states(self):
        return [run["state"] for run in self.runs()]

    def notifications(self):
        return [" ".join(shown) for shown in self._desktop.shown]

    def heard(self, marker):
        return [request for request in self.model.requests if marker in request.text]

    def lateness(self, marker, run):
        [request] = self.heard(marker)
        return request.at - datetime.fromisoformat(run["due"]).timestamp()

    def tmux(self, *words):
        return self.run("tmux", "-S", self.root / "tmux", "-f", "/dev/null", *words)

    def open(self, *words, server=True):
        window = Window(self, f"w{next(self._windows)}", words)
        if server:
            eventually(lambda: list(self.home.glob(".local/share/wakeloop/hooks/*.sock")))
        time.sleep(3)  # No host shows when it has finished listing a server's tools.
        eventually(window.is_ready)  # A dialog can follow the first prompt.
        return window

    def close(self):
        for name in range(next(self._windows)):
            with suppress(AssertionError):
                print(self.tmux("capture-pane", "-p", "-t", f"w{name}").rstrip())
        with suppress(AssertionError):
            print(*self.runs(), sep="\n")
        # Hosts leave daemons behind. Only this lab's processes have its HOME.
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home):
                    process.kill()
        self._desktop.close()
        self.model.shutdown()
        self.model.server_close()
        shutil.rmtree(self.root, ignore_errors=True)


class Window:
    """One conversation's terminal."""

    def __init__(self, lab, name, words):
        self.lab, self.name = lab, name
        lab.tmux("new-session", "-d", "-s", name, "-x", "140", "-y", "45", lab.host, *words)
        eventually(self.is_ready, 60)

    def is_ready(self):
        screen = self.screen()
        if "Trust all and continue" in screen:
            self.press("Enter" if "\u203a 2. Trust all" in screen else "Down")
            return False
        if "No, keep manual mode" in screen:  # In auto mode, nothing would show that our tools are allowed.
            self.press("Enter" if "\u276f No, keep" in screen else "Down")
            return False
        return READY[self.lab.host] in screen

    def screen(self):
        return self.lab.tmux("capture-pane", "-p", "-t", self.name)

    def press(self, *keys):
        for key in keys:
            self.lab.tmux("send-keys", "-t", self.name, key)
            time.sleep(0.3)

    def type(self, text):
        self.lab.tmux("set-buffer", "--", text)
        self.lab.tmux("paste-buffer", "-p", "-d", "-t", self.name)
        time.sleep(0.6)  # Hosts take an Enter that follows a paste too closely as part of it.

    def say(self, text):
        self.type(text)
        self.press("Enter")

    def call(self, tool, prompt=None, **arguments):
        """Have the model call one of our tools, and return once it has the result."""
        fields = [f'"{name}": {json.dumps(value)}' for name, value in arguments.items()]
        fields += [f'"prompt": {hidden(prompt)}'] if prompt else []
        before = len(self.lab.model.requests)
        self.say(f"CALL {tool} {{{', '.join(fields)}}}")
        eventually(lambda: len(self.lab.model.requests) >= before + 2)
        return self.lab.model.requests[before + 1].body

    def interrupt(self):
        self.press(*["Escape"] * (2 if self.lab.host == "opencode" else 1))

    def quit(self):
        time.sleep(1)  # Hosts save the conversation a moment after the turn.
        self.lab.tmux("kill-session", "-t", self.name)
        if self.lab.host == "codex":  # It would keep the thread open for another minute.
            self.lab.run("codex", "app-server", "daemon", "stop")
