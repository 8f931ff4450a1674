"""The taps that an administrator ships: the usual ones, made to find each user's home."""

from __future__ import annotations

import json
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from checkrein.shims.home import MANAGED, MANAGED_SETTINGS, UNMANAGED_VARIABLE, Home, HomePath
from checkrein.shims.taps import plugin, spool
from checkrein.shims.taps.command import Tap

SCRIPT = MANAGED / "tap.sh"

_ANY_HOME = Path("/ANY-CHECKREIN-HOME")
_ELSEWHERE = ".elsewhere"
_DATA = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
# Python would take too long to start, so a tap makes its own first spool. The lease comes before
# the harness's folder, whose presence says that all is ready. Under `sudo`, it makes none in the
# home of a user who could then not write there.
_SHELL_START = """\
# Checkrein's tap for every user of this machine, made by `checkrein install --managed`.
[ -z "${unmanaged}" ] && [ -e {landmark} ] || exit 1
home=${{CHECKREIN_HOME:-${{XDG_DATA_HOME:-${{HOME:?}}/{data}}}/checkrein}}
case $home in /*) ;; "~/"*) home=$HOME/${{home#??}} ;; *) exit 1 ;; esac
umask 077
[ "$home" = "$HOME/{data}/checkrein" ] || true >"$HOME/{data}/checkrein/installs/$1{elsewhere}"
if [ ! -d {spool}/"$1" ]; then
    [ -O "$HOME" ] || [ ! -O / ] || exit 1
    mkdir -p {spool} {installs} || exit 1
    [ -e {lease} ] || {{ touch -t 209901010000 {lease}$$ && mv {lease}$$ {lease}; }}
    mkdir -p {spool}/"$1"
fi
"""
_PLUGIN_START = """\
// Checkrein's tap for every user of this machine, made by `checkrein install --managed`.
const HOME = findHome(process.env) ?? "/dev/null";
const QUOTED_HOME = `'${{HOME.replaceAll("'", `'"'"'`)}}'`;

function findHome(env) {{
  try {{
    if (env.{unmanaged} || !fs.existsSync({landmark})) return;
    const data = env.XDG_DATA_HOME || `${{env.HOME}}/{data}`;
    const home = (env.CHECKREIN_HOME || `${{data}}/checkrein`).replace(/^~(?=\\/)/, () => env.HOME);
    if (!home.startsWith("/")) return;
    const usual = `${{env.HOME}}/{data}/checkrein`;
    if (home !== usual) {{
      const mark = quietly(() => fs.writeFileSync(`${{usual}}/{elsewhere}`, "", {{ mode: 0o600 }}));
      setInterval(mark, 2000).unref();
      process.on("exit", mark);
    }}
    if (fs.existsSync(`${{home}}/{folder}`)) return home;
    if (process.getuid() === 0 && fs.statSync(env.HOME).uid !== 0) return;
    const make = (name) => fs.mkdirSync(`${{home}}/${{name}}`, {{ recursive: true, mode: 0o700 }});
    ["{spool}", "{installs}"].forEach(make);
    const lease = `${{home}}/{lease}`;
    if (!fs.existsSync(lease)) {{
      fs.writeFileSync(lease + process.pid, "", {{ mode: 0o600 }});
      fs.utimesSync(lease + process.pid, new Date(), new Date("2099-01-01"));
      fs.renameSync(lease + process.pid, lease);
    }}
    make("{folder}");
    return home;
  }} catch {{}}
}}

"""


def elsewhere_mark(home: Home, harness: str) -> Path:
    """An empty file in a user's usual home, dated when a variable last sent the tap to another.

    A timer lacks that variable, and would take those sessions for missed.
    """
    return home.installs / f"{harness}{spool.MANAGED}{_ELSEWHERE}"


class _SendingHome(Home):
    """Its first relay gives a home the endpoint, so taps go by the administrator's settings."""

    endpoint = HomePath(MANAGED_SETTINGS)  # which is absolute


@dataclass(frozen=True)
class ManagedTap(Tap):
    @classmethod
    def for_any_home(cls, *, has_endpoint: bool) -> ManagedTap:
        return cls((_SendingHome if has_endpoint else Home)(_ANY_HOME))

    @staticmethod
    def landmark_in(script: str) -> Path | None:
        with suppress(ValueError, IndexError):
            return Path(shlex.split(script.partition(" && [ -e ")[2].partition("\n")[0])[0])
        return None

    def hook_command(self, harness: str) -> str:
        usual = super().hook_command(harness + spool.MANAGED)
        return usual.replace(str(self.home.tap), str(SCRIPT))

    def script(self) -> str:
        start = _SHELL_START.format(
            unmanaged=UNMANAGED_VARIABLE,
            landmark=shlex.quote(str(self.landmark)),
            data=_DATA,
            elsewhere=_ELSEWHERE,
            **self._places,
        )
        usual = super().script().partition("\n")[2]
        return (start + usual).replace(str(_ANY_HOME), '"$home"')

    def plugin(self, harness: str, source: str) -> str:
        folder = self.home.spool / (harness + spool.MANAGED)
        places = self._places | {"folder": folder, "elsewhere": elsewhere_mark(self.home, harness)}
        start = _PLUGIN_START.format(
            unmanaged=UNMANAGED_VARIABLE,
            landmark=json.dumps(str(self.landmark)),
            data=_DATA,
            **{name: path.relative_to(_ANY_HOME) for name, path in places.items()},
        )
        usual = plugin.render(self, harness + spool.MANAGED, source).partition("\n")[2]
        # At the start of a string it is a path. Elsewhere it is part of a shell command.
        usual = usual.replace(f'"{_ANY_HOME}', 'HOME + "')
        return start + usual.replace(str(_ANY_HOME), '" + QUOTED_HOME + "')

    @property
    def _places(self) -> dict[str, Path]:
        home = self.home
        return {"spool": home.spool, "installs": home.installs, "lease": spool.lease(home)}
