"""What the name of a column or of an arm says about it."""

import re
from collections.abc import Sequence

from almoner.errors import InputError
from almoner.tables.header import is_number
from almoner.tables.labels import label_key

_ID_WORD = re.compile(r"\b(id|uuid|guid|key|index|code|zip|postcode|no|nr|unnamed)\b|num(ber)?$")
_NOUNS = (
    "school|sch|class|classroom|teacher|tch|clinic|hospital|ward|doctor|site|cent(er|re)|store"
    "|shop|branch|office|team|village|town|city|county|district|region|state|province|country"
    "|area|zone|precinct|market|community|household|hh|family|firm|company|cluster|block|strat(um|a)"
)
_PERIODS = (
    "year|quarter|qtr|month|week|day|date|season|semester|term|period|wave|phase|stage|batch|cohort"
)
_PEOPLE = "user|customer|cust|client|patient|student|person|member|account|case"
_ENDING = r" ?((id|no|nr|num|number|code|name)[a-z]{0,2})? ?[0-9]*"
# One word may come first, as in "home store", unless it makes a count or a distance.
_OPENING = r"((?!(n|num|per|to|in|at|of|yrs|years|days|miles|km|total)\b)\w+ )?"
_THING = re.compile(rf"{_OPENING}({_NOUNS}|{_PEOPLE}){_ENDING}")
_SETTING = re.compile(rf"{_OPENING}({_NOUNS}|{_PERIODS}){_ENDING}")

_CONTROL = (
    "control|ctrl|ctl|cntrl|hold ?out|held ?out|hold ?back|placebo|sham|nothing|bau|tau|status quo"
    "|usual|comparison|wait ?list|withheld|un(treat|expos|contact|mail)(ed)?|kontroll?e|contrôle"
)
_ALONE = "none|no|n|false|off|0|baseline|default|standard|reference|organic|current|existing"
# From the surest sign that an arm is the one that does nothing.
_DOING_NOTHING = (
    re.compile(rf"^({_CONTROL})s?( (group|arm|care))?$|^(none|0)$"),
    re.compile(rf"^({_ALONE})( (group|arm|care))?$|\b({_CONTROL})\b"),
    re.compile(r"^(no|non|not|none|without|baseline|zero|0)\b(?!\.)"),
    re.compile(r"^(no|not)(e?mail|treat|offer|gift|coupon|call|letter|discount)"),
)
_TREATED = re.compile(r"(treat(ed|ment)?|trt|test|variant|exposed|intervention|active)( \w+)?")
_TRUE = ("1", "true", "yes", "y", "t")


def names_things(column: str) -> bool:
    """Whether its numbers would be labels, as a school's are, and not amounts."""
    return bool(_ID_WORD.search(_words(column)) or _THING.fullmatch(_words(column)))


def names_setting(column: str) -> bool:
    """Whether it says where or when a decision was made."""
    return bool(_SETTING.fullmatch(_words(column)))


def guess_fallback(column: str, arms: Sequence[str], catalogue: bool) -> str:
    """The arm that does nothing. Of codes, or a `catalogue` of items with none such, the first."""
    flagged = [arm for arm in arms if label_key(arm) in _TRUE]
    if len(arms) == 2 and flagged and re.search(rf"\b({_CONTROL})\b", _words(column)):
        return flagged[0]
    guesses = [[arm for arm in arms if sign.search(_words(arm))] for sign in _DOING_NOTHING]
    untreated = [arm for arm in arms if not _TREATED.fullmatch(_words(arm))]
    likely = next(filter(None, guesses), untreated)
    if len(likely) == 1:
        return likely[0]
    if not any(guesses) and (catalogue or all(len(arm) == 1 or is_number(arm) for arm in arms)):
        return arms[0]
    choices = ", ".join(map(repr, (likely or arms)[:12]))
    raise InputError(
        f"{column}: cannot tell which arm is the fallback, given to those who get nothing else; "
        f"pass --fallback with one of {choices}"
    )


def _words(name: str) -> str:
    """In lower case, with a space for each joint: "schoolID_2" gives "school id 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.sub(r"(?<![0-9])\.|[^\w.]|_", " ", label_key(spaced)).split())
