"""ReadOnly: attributes that are as fast to read as slots, and cannot be assigned to."""


class ReadOnly:
    """A base for values that many nodes share. Its own constructor goes through `object.__setattr__`."""

    __slots__ = ()

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__}.{name} is read-only. Make a new {type(self).__name__}.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)
