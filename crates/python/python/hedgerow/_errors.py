"""The package's exceptions, one for each kind of error in the library."""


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


def from_library(kind: str, message: str, remedy: str | None) -> HedgerowError:
    """The exception for an error of the Rust library."""
    text = message if remedy is None else f"{message}\nhelp: {remedy}"
    return _KINDS.get(kind, HedgerowError)(text)
