"""Define errors whose message is meant for the user as it stands."""


class SettingError(ValueError):
    """Says that a setting, or a file that it names, cannot be used."""


class StoreError(Exception):
    """Says that stored state cannot be opened or written. It is left as it was."""


class StoreDown(StoreError):
    """Says that the store does not answer now, and may later."""


class StoreEmptied(StoreError):
    """Says that the store answers, but the job's state is gone."""
