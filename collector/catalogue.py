"""The obligations that a configuration puts in force."""

from __future__ import annotations

from checkrein.collector.config import Config
from checkrein.collector.obligations import OBLIGATIONS
from checkrein.collector.obligations.obligation import Obligation


def known(config: Config) -> list[Obligation]:
    return list(OBLIGATIONS)


def in_force(config: Config) -> list[Obligation]:
    off = {name for name, tuning in config.obligations.items() if not tuning.enabled}
    return [obligation for obligation in known(config) if obligation.id not in off]
