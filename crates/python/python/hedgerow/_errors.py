"""The package's exceptions, one for each kind of error in the library."""

import re


class HedgerowError(Exception):
    """The base of all errors that hedgerow raises."""


class DataError(HedgerowError, ValueError):
    """The input is damaged, ambiguous, past a limit or not what the model takes."""


class UsageError(HedgerowError, ValueError):
    """A parameter is wrong, or the parameters contradict each other."""


class FileError(HedgerowError, OSError):
    """The operating system refused to read or write."""


class ModelError(HedgerowError, ValueError):
    """A model file is damaged or from a newer release."""


class BackboneError(HedgerowError, RuntimeError):
    """A pretrained encoder could not be fetched or is not supported."""


class TrainingError(HedgerowError, RuntimeError):
    """Training diverged."""


_KINDS: dict[str, type[HedgerowError]] = {
    "Data": DataError,
    "Usage": UsageError,
    "Io": FileError,
    "Model": ModelError,
    "Backbone": BackboneError,
    "Training": TrainingError,
}

_PARAMETERS = "kind|method|backbone|word-vectors|image-size|time-limit|augment|balance|epochs|depth|solver"
_READ_OPTIONS = (
    "input|target|id|group|time|task|label-separator|date-order|sheet|skip-bad-rows|"
    "window|stride|horizon|flat"
)
_VALUES = "text|image|series|vector|class|multilabel|rating|blend|regional|idn|sfgan|none"
_FLAG = re.compile(rf"(?<=[ (])--(?:({_PARAMETERS})|({_READ_OPTIONS}))\b(?: ({_VALUES})\b| '(.)')?")


def in_python_terms(message: str) -> str:
    """The message with the command's options spelled as parameters: `--kind text` as `kind="text"`."""

    def spell(flag: re.Match[str]) -> str:
        name, value = (flag[1] or flag[2]).replace("-", "_"), flag[3] or flag[4]
        if flag[1]:
            return f'{name}="{value}"' if value else f"`{name}`"
        return f'read={{"{name}": "{value}"}}' if value else f'read["{name}"]'

    return _FLAG.sub(spell, f" {message}")[1:]


def from_library(kind: str, message: str, remedy: str | None) -> HedgerowError:
    """The exception for an error of the Rust library."""
    text = message if remedy is None else f"{message}\nhelp: {remedy}"
    return _KINDS.get(kind, HedgerowError)(in_python_terms(text))
