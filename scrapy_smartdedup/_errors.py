"""Errors whose message is meant for the user as it stands."""


class SettingError(ValueError):
    """A setting, or a file that it names, cannot be used."""


class StoreError(Exception):
    """Stored state cannot be opened or written. It is left as it was."""


class StoreDown(StoreError):
    """The store does not answer now, and may later."""


class StoreEmptied(StoreError):
    """The store answers, but the job's state is gone."""
