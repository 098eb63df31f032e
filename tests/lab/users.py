"""The scripted user, who prompts the agent and goes away between turns."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import pexpect
import psutil
import pyte

from tests.lab.clients import PROJECT

TIMEOUT_SECONDS = 120
ROWS, COLUMNS = 40, 120


class HeadlessUser:
    """Starts the agent anew for each turn."""

    def __init__(self, client, model, environment, out):
        self.client, self.model, self.environment, self.out = client, model, environment, out
        self.exits = []

    def ask(self, prompt):
        self.model.user = "turn"
        with (
            (self.out / "stdout.jsonl").open("a") as out,
            (self.out / "stderr.txt").open("a") as err,
        ):
            done = subprocess.run(
                self.client.headless(prompt, resume=bool(self.exits)),
                cwd=PROJECT,
                env=self.environment | self.model.clock.for_new_process(),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                timeout=TIMEOUT_SECONDS,
            )
        self.exits.append(done.returncode)

    def pause(self, seconds):
        self.model.clock.skip(seconds)

    def leave(self):
        pass


class InteractiveUser:
    """Keeps the session open in a pseudo-terminal, and saves its screen after each action."""

    def __init__(self, client, model, environment, out):
        self.client, self.model, self.screens, self.exits = client, model, out / "screens", []
        self.screens.mkdir()
        self.environment = environment | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        self.agent = None

    def _start(self):
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)
        program, *arguments = map(str, self.client.command())
        self.agent = pexpect.spawn(
            program,
            arguments + ["--continue"] * bool(self.exits),
            cwd=PROJECT,
            env=self.environment | self.model.clock.for_lasting_process(),
            dimensions=(ROWS, COLUMNS),
        )
        self._finish("start", lambda: self.client.ready in "".join(self.screen.display))

    def ask(self, prompt):
        if not self.agent:
            self._start()
        self.model.user = "turn"
        self._type(prompt)
        self._finish("turn", lambda: self.model.user is None)

    def compact(self):
        self.model.user, before = "compact", len(self.model.ledger)
        self._type("/compact")
        self._finish("compact", lambda: len(self.model.ledger) > before)

    def pause(self, seconds):
        """Time moves in ticks, so that each of the agent's timers fires about when it is due."""
        if not (seconds and self.agent):
            self.model.clock.skip(seconds)
            return
        self.model.user, tick = "away", self.client.tick_seconds
        for passed in range(0, seconds, tick):
            self.model.clock.skip(min(tick, seconds - passed))
            # An event loop looks at the clock only when something wakes it.
            os.killpg(self.agent.pid, signal.SIGWINCH)
            self._settle(0.03)
        self._finish("pause", lambda: True)

    def leave(self):
        if not self.agent:
            return
        self.model.user = None
        self._type(self.client.quit)
        with suppress(pexpect.EOF):
            self._settle(3)
        self.agent.close()
        self.exits.append(self.agent.exitstatus)
        self.agent = None

    def _type(self, text):
        self.agent.send(text)
        self._settle(0.3)  # or the agent takes Enter for part of a paste
        self.agent.send("\r")

    def _finish(self, action, is_done):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            while not is_done():
                self._settle(0.1)
                if time.monotonic() > deadline:
                    raise TimeoutError(f"the agent did not finish its {action}")
            self._settle(1)
        finally:
            number = len(list(self.screens.iterdir()))
            lines = "".join(line.rstrip() + "\n" for line in self.screen.display)
            (self.screens / f"{number:02d}-{action}.txt").write_text(lines, encoding="utf-8")

    def _settle(self, seconds):
        """Read the screen for this long, and on until the agent's processes are all asleep."""
        until, asleep = time.monotonic() + seconds, 0
        while time.monotonic() < until or asleep < 3:
            with suppress(pexpect.TIMEOUT):
                self.stream.feed(self.agent.read_nonblocking(65536, timeout=0.01))
            asleep = 0 if _any_running() else asleep + 1


def _any_running():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                return True
    return False
