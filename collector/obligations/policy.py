"""What a user's configuration tells the checks."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Thresholds(Section):
    loop_repeats: int = Field(
        4, ge=2, description="How many times in a row one call must give one result to be a loop."
    )
    cancel_seconds: PositiveFloat = Field(
        10, description="How long work may go on after a cancel, for cleaning up."
    )
    passing_score: float = Field(
        0.5, description="The least score that passes, for an outside evaluation with no label."
    )


class Forbidden(Section):
    paths: tuple[str, ...] = Field(
        (), description="Files that the agent may not change, as .gitignore patterns."
    )
    commands: tuple[str, ...] = Field(
        (), description="Commands that it may not run, by their leading words: `git push`."
    )


class Policy(Section):
    thresholds: Thresholds = Thresholds()
    forbidden: Forbidden = Forbidden()
    secrets: tuple[str, ...] = Field(
        (), description="Names of environment variables whose values the model must not be sent."
    )
