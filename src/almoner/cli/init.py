"""almoner init"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from almoner.cli.output import escaped, tell
from almoner.cli.targets import CAMPAIGN, check_target
from almoner.errors import InputError


def init(
    data: Path,
    /,
    *,
    arm: str | None = None,
    reward: str | None = None,
    group: str | None = None,
    probability: str | None = None,
    fallback: str | None = None,
    features: Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())] = None,
    unit: str | None = None,
    strata: Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())] = None,
    randomised: Annotated[bool, Parameter(alias="--randomized", negative=())] = False,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
) -> None:
    """Draft a commented campaign file from data.

    Parameters
    ----------
    data
        A past experiment, or a list of people.
    arm
        The column of the arm given.
    reward
        The column of the outcome; more is better.
    group
        The column of the groups across which to spend evenly.
    probability
        The column of the chance with which each row's arm was given.
    fallback
        The arm that costs nothing.
    features
        The only columns to use as features.
    unit
        The column of whatever was drawn as one, such as a classroom.
    strata
        The columns within which arms were drawn at random: use their shares of each stratum.
    randomised
        The arms were drawn at random: use their shares as probabilities.
    output
        A new file to write; by default, standard output.
    """
    from almoner.offline.draft.draft import AFTER_TREATMENT, draft

    check_target(output, CAMPAIGN, data)
    text = draft(
        data,
        arm=arm,
        reward=reward,
        group=group,
        probability=probability,
        fallback=fallback,
        features=features,
        unit=unit,
        strata=strata,
        randomised=randomised,
    )
    if output is None:
        print(escaped(text), end="")
    else:
        try:
            with output.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"{output}: {error.strerror}; give a new file's path") from None
    tell("Check the lines marked EDIT.", *AFTER_TREATMENT)
