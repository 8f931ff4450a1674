"""The tap for harnesses whose hooks are commands, and what every tap needs to know."""

from __future__ import annotations

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import checkrein
from checkrein.shims import spool
from checkrein.shims.home import Home

OFF_VARIABLE = "CHECKREIN_DISABLED"

# Everything but `cat` is built into the shell: each further process would double the cost.
_SCRIPT = """\
# Checkrein's tap: spools the hook event on standard input. `checkrein install` rewrites this file.
[ -z "${off}" ] && [ -e {package} ] && [ -e {lease} ] || exit 1
umask 077
set -C
name={spool}/$1/$$ n=0
while [ -e "$name.$n" ]; do n=$((n + 1)); done
{{ printf '{version}\\n%s\\n%s\\n' "${invocation}" "$TRACEPARENT" && cat; }} >"$name.$n" || exit 1
if [ "$name.$n" -nt {lease} ]; then
    rm -f "$name.$n"
elif [ -e {endpoint} ]; then
    read -r pid <{relay_pid} && kill -0 "$pid" || ({relay} </dev/null &)
fi
[ $((($$ + n) % {every})) != 0 ] || [ -n "${invocation}" ] || ({{ {measure}; }} </dev/null &)
exit 0
"""


@dataclass(frozen=True)
class Tap:
    """A tap writes only while `package` exists, the lease holds and OFF_VARIABLE is empty.

    If `home.endpoint` exists and the process named in `relay_pid` does not, it also starts
    `relay_command`, which detaches itself.
    """

    home: Home

    @property
    def package(self) -> Path:
        return Path(checkrein.__file__)

    @property
    def relay_pid(self) -> Path:
        return self.home.root / "relay.pid"

    @property
    def relay_command(self) -> list[str]:
        # -P: the agent's working folder must not be able to supply modules.
        return [sys.executable, "-P", "-m", "checkrein.collector.shipper", str(self.home.root)]

    def hook_command(self, harness: str) -> str:
        """Prints nothing, reads all its input and exits 0, even with Checkrein deleted."""
        script = shlex.quote(str(self.home.tap))
        return f"/bin/sh {script} {harness} >/dev/null 2>&1 || cat >/dev/null 2>&1; exit 0"

    def script(self) -> str:
        paths = {
            "package": self.package,
            "spool": self.home.spool,
            "lease": spool.lease(self.home),
            "endpoint": self.home.endpoint,
            "relay_pid": self.relay_pid,
        }
        return _SCRIPT.format(
            off=OFF_VARIABLE,
            invocation=spool.INVOCATION_VARIABLE,
            version=spool.VERSION,
            every=spool.MEASURE_EVERY,
            measure=spool.measuring(self.home),
            relay=shlex.join(self.relay_command),
            **{name: shlex.quote(str(path)) for name, path in paths.items()},
        )
