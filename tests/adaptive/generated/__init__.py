"""Ordinary sites whose design is drawn at random: how URLs are spelled, links labelled, paged."""

from .blog import Blog
from .calendar import Calendar
from .files import Files
from .forum import Forum
from .register import Register
from .shop import Shop

FAMILIES = [Blog, Calendar, Files, Forum, Register, Shop]
