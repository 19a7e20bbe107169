"""List signals to connect to with `crawler.signals.connect`."""

decision_made = object()
"""A request was kept, dropped, parked or released. Arguments: `decision`, `request`, `spider`."""

alert_raised = object()
"""Something needs an operator. Arguments: `alert`, `spider`."""

page_changed = object()
"""A round found a page `new`, `changed` or `gone`. Arguments: `url`, `change`, `spider`."""

item_changed = object()
"""A round found an item `new`, `changed` or `gone`.

Arguments: `item`, `change`, `fields`, `key`, `url`, `spider`.
"""
