"""A program in a pseudo-terminal, seen as a person would see it."""

import time

import pexpect
import pyte

PATIENCE_S = 240
ROWS, COLUMNS = 50, 140


class _Screen(pyte.Screen):
    def __init__(self, answer):
        super().__init__(COLUMNS, ROWS)
        self.write_process_input = answer  # programs ask where the cursor is, and wait

    def report_device_status(self, mode=0, **private):
        if not private:
            super().report_device_status(mode)

    def select_graphic_rendition(self, *attributes, **private):
        """Colours do not matter, and pyte rejects their private forms."""


class Terminal:
    def __init__(self, argv, cwd, env):
        env = env | {"TERM": "xterm-256color"}
        self._child = pexpect.spawn(argv[0], argv[1:], cwd=cwd, env=env, dimensions=(ROWS, COLUMNS))
        self._screen = _Screen(self._child.send)
        self._stream = pyte.ByteStream(self._screen)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display if line.strip())

    def press(self, keys):
        self._child.send(keys)

    def watch(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            try:
                self._stream.feed(self._child.read_nonblocking(65536, left))
            except pexpect.TIMEOUT:
                return
            except pexpect.EOF:
                time.sleep(left)

    def wait(self, condition, what):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited for {what}; the screen shows:\n{self.text}")
            self.watch(0.1)

    def wait_for(self, text):
        self.wait(lambda: text in self.text, repr(text))

    def wait_for_exit(self):
        """The exit status, or minus the number of the signal."""
        self.wait(lambda: not self._child.isalive(), "the exit")
        self.watch(0.1)
        return -self._child.signalstatus if self._child.signalstatus else self._child.exitstatus

    def close(self):
        self._child.close(force=True)
