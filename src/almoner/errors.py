"""The errors that users can act on. A call that raises one has changed nothing."""


class InputError(ValueError):
    """An argument, record or file is not usable; the message names the cause."""


class NoCampaign(InputError):
    """The store does not exist, or holds no campaign yet."""


class BudgetExhausted(RuntimeError):
    """Every allowed arm would pass a cap."""


class StoreError(OSError):
    """A campaign's store could not be read or written. Repeat the call, with the same id.

    If the connection was lost during the commit itself, the call may have been stored after all.
    """
