"""The root of every error that a user can cause."""


class FinefieldError(Exception):
    """A problem with the user's data or request. The message names the cause and the remedy.

    Examples
    --------
    >>> try:
    ...     ff.example("pump")
    ... except ff.FinefieldError as error:
    ...     print(error)
    There is no example 'pump'. Choose from sofc, blade, plate.
    """
