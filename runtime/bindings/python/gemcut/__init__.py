"""Runs language models that gemcut has compiled. docs/python.md is the manual."""

from gemcut._library import Error, library
from gemcut._media import Audio, Image
from gemcut._model import Memory, Model, estimate, load
from gemcut._programs import compile
from gemcut._replies import Completion, Delta, Message, Reply, Response, ToolCall, Usage
from gemcut._session import Session

__version__: str = library.gemcut_version().decode()
__all__ = [
    "Audio",
    "Completion",
    "Delta",
    "Error",
    "Image",
    "Memory",
    "Message",
    "Model",
    "Reply",
    "Response",
    "Session",
    "ToolCall",
    "Usage",
    "compile",
    "estimate",
    "load",
]
